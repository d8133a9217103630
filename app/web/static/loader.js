export default function () {
  plotly();
}
