const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
  showTips: false,
};

function listen(root) {
  root.on("plotly_click", ({ points: [point] }) => {
    if (root.listening) root.send({ x: point.x, y: point.y, point: point.pointNumber, trace: point.curveNumber });
  });
  root.on("plotly_selected", (box) => {
    if (root.listening && box?.range) root.send({ box: [box.range.x, box.range.y] });
  });
  new ResizeObserver(() => {
    const width = root.clientWidth;
    if (width && Math.abs(width - root.layout.width) > 1) window.Plotly.relayout(root, { width });
  }).observe(root);
}

async function draw(root, text) {
  const library = await plotly();
  if (root.wanted !== text) return;
  const { data, layout, listen: listening } = JSON.parse(text);
  root.listening = listening;
  await library.react(root, data, { ...layout, width: root.clientWidth || 600 }, CONFIG);
  if (!root.dataset.drawn) listen(root);
  root.dataset.drawn = Number(root.dataset.drawn ?? 0) + 1;
}

export default function (component) {
  const root = rootOf(component, "sf-plot");
  if (root.wanted !== component.data.text) draw(root, (root.wanted = component.data.text));
}
