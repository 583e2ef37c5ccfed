// A sample beside its witness, or beside its closest neighbour. _blocks in pages.py packs them.
const PREVIEW = 6;
const [BLACK, BLUE, ORANGE] = [[20, 24, 31], [47, 109, 179], [204, 102, 20]];

async function unpack(blocks, sample) {
  const [, packed] = embedded[blocks].findLast(([first]) => first <= sample);
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const [pairs, codes] = await new Response(stream).json();
  return codes[sample].map((code, k) => {
    const [before, after] = pairs[code].map(fraction);
    const [change, unit] = [minus(after, before), fraction(embedded.units?.[k] ?? "1")];
    const step = unit[0] ? times(change, unit.reverse()) : change;
    return { name: embedded.features[k], before, after, change, step, exact: pairs[code][1] };
  });
}

// A shade of 0 is white, 1 is the ink and -1 is blue.
function addImage(parent, title, shades, ink) {
  const [height, width] = embedded.image;
  const figure = add(parent, "figure");
  const canvas = Object.assign(add(figure, "canvas"), { width, height, role: "img", ariaLabel: title });
  const pixels = shades.flatMap((s) => [...(s < 0 ? BLUE : ink).map((c) => 255 + Math.abs(s) * (c - 255)), 255]);
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), width), 0, 0);
  add(figure, "figcaption", title);
}

function addFeatures(parent, features, titles) {
  const table = add(parent, "table", "", "compact");
  const head = add(add(table, "thead"), "tr");
  ["Feature", ...titles, "Change", ...(embedded.units ? ["In units"] : [])].forEach((title, k) => add(head, "th", title, k ? "number" : ""));
  const show = numberStyle(features.flatMap(({ before, after, change }) => [before, after, change]));
  const showStep = numberStyle(features.map(({ step }) => step), 4);
  const body = add(table, "tbody");
  for (const { name, before, after, change, step } of features) {
    const row = add(body, "tr", "", change[0] ? "" : "same");
    add(row, "td", name, "text");
    const sign = change[0] > 0n ? "+" : "";
    for (const text of [show(before), show(after), sign + show(change)]) addNumber(row, text);
    if (embedded.units) addNumber(row, sign + showStep(step));
  }
}

async function addComparison(parent, blocks, sample, titles, isWhole) {
  const box = add(parent, "div", "", "comparison");
  const features = await unpack(blocks, sample);
  const ranked = [...features].sort((a, b) => compare(size(b.step), size(a.step)));
  if (embedded.image) {
    const images = add(box, "div", "", "images");
    const [least, most] = embedded.range.map(fraction);
    const shade = (x) => Math.min(1, Math.max(0, ratio(minus(x, least), minus(most, least))));
    ["before", "after"].forEach((side, k) => addImage(images, titles[k], features.map((f) => shade(f[side])), BLACK));
    addImage(images, "Change: orange up, blue down", features.map((f) => ratio(f.step, size(ranked[0].step))), ORANGE);
  }
  const shown = isWhole ? ranked : ranked.slice(0, embedded.image ? 0 : PREVIEW);
  if (shown.length) addFeatures(add(box, "div", "", "features"), shown, titles);
  const changed = features.filter(({ change }) => change[0]).length;
  const difference = changed ? `${count(changed)} of ${count(features.length)} features differ. ` : "The sample itself is mislabelled. ";
  const line = add(box, "p", difference, "quiet small");
  if (!isWhole) {
    add(line, "button", "All features and exact values").onclick = () => {
      box.remove();
      addComparison(parent, blocks, sample, titles, true);
    };
    return;
  }
  line.append(`${titles[1]}, exactly, in the data's order of features: `);
  const exact = add(box, "pre", JSON.stringify(features.map((f) => f.exact)).replaceAll(",", ", "));
  const copy = add(line, "button", "Copy");
  copy.onclick = () => {
    getSelection().selectAllChildren(exact);
    // Unlike navigator.clipboard, this also works on a page served by plain HTTP.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
}

for (const place of document.querySelectorAll("[data-blocks]")) {
  const { blocks, sample, first, second } = place.dataset;
  addComparison(place, blocks, Number(sample), [first, second], false);
}
