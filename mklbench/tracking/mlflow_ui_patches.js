// Added to MLflow's UI on the server that `mklbench ui` starts. It rests on what is private to
// that UI, so a browser test guards it.
(() => {
  // Else an assistant's panel opens, and menus lead to the pages for generative AI, where a study
  // looks empty. A user's later choice stays.
  if (!localStorage.getItem("mklbench.settled")) {
    localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
    localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
    localStorage.setItem("mklbench.settled", "true");
  }

  // The menu of views drops their charts, Back keeps the last view's, and a reload ignores the view.
  // A fresh load of the view's bare address does none of that.
  const view = () => /viewStateShareKey=([0-9a-f]{12}[a-z]+)(&|$)/.exec(location.hash)?.[1];
  const shown = view();
  if (shown) {
    const mode = shown.endsWith("repeat") ? "TABLE" : "CHART";
    const query = `workflowType=machine_learning&compareRunsMode=${mode}&viewStateShareKey=${shown}`;
    history.replaceState(history.state, "", `${location.hash.split("?")[0]}?${query}`);
  }
  function follow() {
    // A run's page has no view, and Back from there must keep the filter that was typed.
    if (view() && view() !== shown) location.reload();
  }
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => { push(...entry); follow(); };
  addEventListener("popstate", follow);
})();
