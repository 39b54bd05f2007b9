import { $, address, attempt, complain, download, forget, onFiles, onResize, screenPixels, showExactly, showNotes } from "./shared.js";

const photos = []; // each is its file, and its token once it has been sent
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
let profile = null;
let centre = [0.5, 0.5];
let extent = [1, 1]; // of the window, in shares of the photo's sides
let shown = [];

async function settings(activity, photo) {
  photo.token ??= await activity.upload(photo.file);
  if (profile) profile.token ??= await activity.upload(profile.file);
  return {
    photo: photo.token,
    profile: profile?.token,
    strength: +$("strength").value,
    method: $("method").value,
    deglare: JSON.parse($("deglare").value),
  };
}

const clamp = (value, margin) => Math.min(Math.max(value, margin), 1 - margin);

function preview() {
  const photo = photos[$("current").selectedIndex];
  if (!photo) return;
  attempt("Correcting", async (activity) => {
    const size = screenPixels($("frame"));
    const result = await activity.order("preview", { ...(await settings(activity, photo)), centre, size }).catch((error) => {
      if (error.name !== "AbortError") $("compare").hidden = $("where").hidden = $("map").hidden = true;
      throw error;
    });
    await Promise.all(["before", "after"].map((name) => showExactly($(name), result[name])));
    $("compare").hidden = $("where").hidden = false;
    $("overview").src = address(result.overview);
    $("map").hidden = !result.psfs;
    if (result.psfs) $("psfs").src = address(result.psfs);
    extent = size.map((side, axis) => Math.min(side / result.size[axis], 1));
    centre = centre.map((share, axis) => clamp(share, extent[axis] / 2));
    const [left, top, width, height] = [...centre.map((share, axis) => share - extent[axis] / 2), ...extent].map((share) => `${100 * share}%`);
    Object.assign($("window").style, { left, top, width, height });
    showNotes(result.notes);
    forget(...shown);
    shown = [result.before, result.after, result.overview, result.psfs];
  });
}

function save(chosen) {
  attempt("Correcting the whole photo", async (activity) => {
    for (const photo of chosen) {
      try {
        download(await activity.order("download", { ...(await settings(activity, photo)), format: $("format").value || null }));
      } catch (error) {
        if (error.name === "AbortError") return;
        complain(error);
      }
    }
  });
}

function divide(percent) {
  $("split").value = percent;
  $("compare").style.setProperty("--split", `${$("split").value}%`);
}

onFiles($("photos"), (files) => {
  $("current").append(...files.map((file) => new Option(file.name)));
  $("current").selectedIndex = photos.length;
  photos.push(...files.map((file) => ({ file })));
  $("work").hidden = false;
  $("all").hidden = photos.length < 2;
  preview();
});
$("profile").onchange = () => {
  const [file] = $("profile").files;
  profile = file && { file };
  preview();
};
for (const id of ["current", "strength", "method", "deglare"]) $(id).onchange = preview;
$("strength").oninput = () => ($("amount").value = (+$("strength").value).toFixed(1));
$("split").oninput = () => divide($("split").value);
$("compare").onpointerdown = $("compare").onpointermove = (event) => {
  const box = $("compare").getBoundingClientRect();
  if (event.buttons) divide((100 * (event.clientX - box.left)) / box.width);
};
$("where").onclick = (event) => {
  if (!event.detail) return; // from the keyboard, with no place
  const box = $("overview").getBoundingClientRect();
  centre = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height].map((share) => clamp(share, 0));
  preview();
};
$("where").onkeydown = (event) => {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  centre = centre.map((share, axis) => clamp(share + 0.8 * extent[axis] * ARROWS[event.key][axis], 0));
  preview();
};
$("download").onclick = () => save([photos[$("current").selectedIndex]]);
$("all").onclick = () => save([...photos]);
onResize(preview);
