// MLflow opens a saved view only from an address without a filter or an order, and then adds both to that address. So
// after a reload, or Back, the view's columns and charts would be gone. We take them out, wait until MLflow has opened
// the view, and put them back, as they may be the reader's own.
const FACETS = /&(searchFilter|orderByKey|orderByAsc|startTime|lifecycleFilter|modelVersionFilter|datasetsFilter)=[^&]*/g;
let waiting;

function reopenView() {
  clearInterval(waiting);
  const whole = location.hash, bare = whole.replace(FACETS, "");
  if (!bare.includes("viewStateShareKey=") || bare === whole) return;
  history.replaceState(history.state, "", bare);
  waiting = setInterval(() => {
    if (location.hash === bare) return;
    clearInterval(waiting);
    if (location.hash.replace(FACETS, "") !== bare) return; // the reader has gone elsewhere
    history.replaceState(history.state, "", whole);
    dispatchEvent(new PopStateEvent("popstate"));
  }, 50);
}

reopenView();
addEventListener("popstate", (event) => event.isTrusted && reopenView());

// A first visit would be shown the pages about traces, and an assistant's panel that takes a quarter of the window.
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";

// MLflow has no layout for a narrow window. So a phone shows a laptop's page, which its reader can zoom and move.
document.querySelector("meta[name=viewport]").content = "width=1280";
document.documentElement.style.minWidth = "1100px";
