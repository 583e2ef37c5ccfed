// The exact count at a typed radius. A step is [radius, starts just past it, robust, unknown].
function countAt(text) {
  const isShare = text.endsWith("%") && embedded.half;
  const given = fraction(isShare ? text.slice(0, -1).trim() : text);
  if (!given || given[0] < 0n) return `Type a radius such as 0.1 or 1/3${embedded.half ? ", or 50% for half of λ/2" : ""}.`;
  const radius = isShare ? times(times(given, tenTo(-2)), fraction(embedded.half)) : given;
  const [, , robust, unknown] = embedded.steps.findLast(([edge, past]) => compare(radius, fraction(edge)) >= past);
  const total = embedded.tables.samples[0].codes.length;
  const share = [BigInt(100 * robust), BigInt(total)];
  const { mislabelled } = embedded;
  const others = Object.entries({ mislabelled, unknown }).map(([name, n]) => (n ? `, ${count(n)} ${name}` : ""));
  const rest = `${count(total - robust - unknown - mislabelled)} refuted${others.join("")}`;
  return `${count(robust)} of ${count(total)} balls are proved robust (${numberStyle([share], 2)(share)}%); ${rest}.`;
}

if (embedded.steps) {
  const [input, output] = document.querySelectorAll("#readout input, #readout output");
  input.oninput = () => (output.value = countAt(input.value.trim()));
  input.oninput();
}
