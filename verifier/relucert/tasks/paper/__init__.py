"""The paper's hardness results, width bound and norm gadget, on the user's own input."""
