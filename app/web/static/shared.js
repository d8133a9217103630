// Put in front of each component's own script.

// plotly.js comes from the installed Python package, through our own server.
function plotly() {
  window.sensorforgePlotly ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    Object.assign(script, { src: "/plotly.min.js", onerror: reject });
    script.onload = () => resolve(window.Plotly);
    document.head.append(script);
  });
  return window.sensorforgePlotly;
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Streamlit may skip a state when redraws come fast, so each carries the last few events.
function rootOf({ parentElement, setStateValue }, className) {
  const root = parentElement.querySelector(`.${className}`) ?? add(parentElement, "div", { className });
  root.send = (event) => {
    const recent = root.recent ?? [];
    const id = Math.max(Date.now(), (recent.at(-1)?.id ?? 0) + 1);
    root.recent = [...recent.slice(-19), { ...event, id }];
    setStateValue("events", root.recent);
  };
  return root;
}
