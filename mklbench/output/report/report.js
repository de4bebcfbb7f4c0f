// Runs once the report has loaded.

// In MLflow's frame the address is not ours, and links within the page are blocked.
const framed = window.top !== window;

// The part that an address names: "#ID", or "#data=NAME" for the section on a dataset.
function partAt(hash) {
  const dataset = new URLSearchParams(hash.slice(1)).get("data");
  const sections = [...document.querySelectorAll("section[data-dataset]")];
  return sections.find(each => each.dataset.dataset === dataset) ?? document.getElementById(hash.slice(1));
}

function reveal(hash) {
  const part = partAt(hash);
  if (!part) return;
  part.querySelector(":scope > details")?.setAttribute("open", "");
  part.scrollIntoView();
  part.focus({ preventScroll: true });
}

function copy(button) {
  getSelection().selectAllChildren(button.parentElement.querySelector("pre"));
  // A sandboxed page has no navigator.clipboard.
  button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
}

addEventListener("click", event => {
  const link = event.target.closest('a[href^="#"]');
  if (link) reveal(link.hash);
  if (link && framed) event.preventDefault();
  if (event.target.matches("button.copy")) copy(event.target);
});
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

// Paper has no folds.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open], .files details)")];
  unfolded.forEach(fold => fold.open = true);
});
addEventListener("afterprint", () => unfolded.forEach(fold => fold.open = false));
