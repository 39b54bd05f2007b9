import { $, address, attempt, download, forget, onFiles, showNotes } from "./shared.js";

const kind = () => document.querySelector("[name=kind]:checked").value;
let profile;

$("chart").onclick = () =>
  attempt("Drawing the chart", async (activity) => {
    const pixels = [screen.width, screen.height].map((side) => Math.round(side * devicePixelRatio));
    const chart = await activity.order("chart", $("medium").value ? { paper: $("medium").value } : { screen: pixels });
    $("guide").textContent = chart.guide;
    download(chart);
  });

for (const choice of document.getElementsByName("kind")) choice.onchange = () => ($("glare").disabled = kind() === "chart");

onFiles($("shots"), (files) =>
  attempt("Measuring the lens", async (activity) => {
    const photos = [];
    $("result").hidden = true;
    showNotes([]);
    try {
      for (const file of files) photos.push(await activity.upload(file));
      const result = await activity.order("measure", { photos, kind: kind(), glare: $("glare").checked, lens: $("lens").value });
      profile = result.profile;
      showNotes(result.notes);
      $("title").textContent = result.title;
      $("save").href = address(profile);
      $("report").src = $("save-report").href = address(result.report);
      $("kept").textContent = "";
      $("result").hidden = false;
      $("keep").focus();
    } finally {
      forget(...photos);
    }
  }),
);

$("keep").onclick = () =>
  attempt("Storing the profile", async (activity) => {
    const { name } = await activity.order("keep", { profile, lens: $("lens").value });
    $("kept").textContent = `Stored as ${name}. Photos whose files name this lens now get it.`;
  });
