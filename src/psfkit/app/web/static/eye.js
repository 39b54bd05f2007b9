import { $, address, attempt, forget, onFiles, showNotes } from "./shared.js";
import * as stage from "./stage.js";

const CARD_INCHES = [53.98 / 25.4, 85.6 / 25.4];
// What is tuned, and by how much each round moves it either way.
const ROUNDS = [["sphere", 0.5], ["sphere", 0.25], ["sphere", 0.25], ["pupil_mm", 0.5], ["pupil_mm", 0.25]];
const PUPILS_MM = [1.5, 9];
const SAMPLE = "DKNRZ 3869";
const fields = $("eye").elements;
const remembered = [...$("eye").querySelectorAll("input"), $("size"), $("type")];

const prescription = () => ({ ...Object.fromEntries(new FormData($("eye"))), ppi: +$("size").value });

function drawCard() {
  const [width, height] = CARD_INCHES.map((inches) => `${(inches * $("size").value) / devicePixelRatio}px`);
  Object.assign($("card").style, { width, height });
  $("ppi").value = $("size").value;
}

function remember() {
  for (const input of remembered) localStorage.setItem(input.name || input.id, input.value);
}

function wrapped(context, text, width) {
  const lines = [];
  for (const paragraph of text.split("\n")) {
    lines.push("");
    for (const { segment } of new Intl.Segmenter(undefined, { granularity: "word" }).segment(paragraph)) {
      for (const part of context.measureText(segment).width > width ? segment : [segment]) {
        const full = context.measureText(lines.at(-1) + part).width > width;
        if (full && lines.at(-1) && !/^[\s\p{P}]+$/u.test(part)) lines.push("");
        lines[lines.length - 1] += part;
      }
    }
  }
  return lines;
}

/** Return one page of text as a PNG of the screen's pixels, and how many pages there are. */
async function typeset(text, [width, height], page = 0) {
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d"); // with alpha, letters get no coloured edges
  const size = Math.min($("type").value * devicePixelRatio, height / 3, width / 4);
  context.font = `600 ${size}px system-ui, sans-serif`;
  const lines = wrapped(context, text, width - 1.5 * size);
  const count = Math.max(Math.floor((height - size) / (1.5 * size)), 1);
  lines.slice(page * count, (page + 1) * count).forEach((line, row) => context.fillText(line, 0.6 * size, 1.5 * size * (row + 1)));
  return [await canvas.convertToBlob(), Math.ceil(lines.length / count)];
}

/** Return what `steps` returns; if they fail or are cancelled, close the stage and return nothing. */
async function prepared(steps) {
  let result;
  await attempt("Preparing", async (activity) => (result = await steps(activity)));
  if (!result) stage.close();
  return result;
}

async function treated(activity, file, screen, content, changes = {}) {
  const picture = await activity.upload(file, file.name ?? "text.png");
  try {
    return await activity.order("view", { ...prescription(), ...changes, picture, screen, content });
  } finally {
    forget(picture);
  }
}

async function check(activity) {
  const eye = await activity.order("check", prescription());
  showNotes(eye.advice);
  remember();
  return eye;
}

/** Show pages, each made by `pageOf(size, number)`, until the stage is closed. */
async function look(content, pageOf) {
  if (!$("eye").reportValidity()) return;
  const turns = content === "text" ? [["←", "ArrowLeft"], ["→", "ArrowRight"]] : [];
  for (let page = 0, pages = 1, choice; choice !== "closed"; ) {
    const screen = stage.open([["Space: compare", " "], ...turns]);
    const view = await prepared(async (activity) => {
      await check(activity);
      let file;
      [file, pages] = await pageOf(screen, page);
      return treated(activity, file, screen, content);
    });
    if (!view) return;
    let after = false;
    do {
      after = !after;
      await stage.show(after ? view.after : view.before, after ? "Made for your eye" : "Untreated");
    } while ((choice = await stage.chosen()) === 0);
    forget(view.before, view.after);
    page = Math.min(Math.max(page + (choice === 2) - (choice === 1), 0), pages - 1);
  }
}

/** Ask an optician's "one or two?", with the two in a random order. */
async function tune() {
  if (!$("eye").reportValidity()) return;
  const eye = await prepared(check);
  for (let round = 0; eye && round < ROUNDS.length; ) {
    const [name, step] = ROUNDS[round];
    const offered = [["1: top", "1", "ArrowUp"], ["2: bottom", "2", "ArrowDown"], ["0: alike", "0"]];
    const [width, height] = stage.open(offered, `${round + 1}/${ROUNDS.length}`);
    const values = (Math.random() < 0.5 ? [step, -step] : [-step, step]).map((change) => eye[name] + change);
    const tried = name === "pupil_mm" ? values.map((value) => Math.min(Math.max(value, PUPILS_MM[0]), PUPILS_MM[1])) : values;
    const both = await prepared(async (activity) => {
      const screen = [width, Math.floor(height / 2)];
      const [sample] = await typeset(SAMPLE, screen);
      const context = new OffscreenCanvas(width, 2 * screen[1]).getContext("2d");
      for (const [row, value] of tried.entries()) {
        const { sphere, cylinder, axis, pupil_mm } = { ...eye, [name]: value };
        const view = await treated(activity, sample, screen, "text", { sphere, cylinder, axis, pupil_mm });
        const image = Object.assign(new Image(), { src: address(view.after) });
        await image.decode();
        context.drawImage(image, 0, row * screen[1]);
        forget(view.before, view.after);
      }
      return activity.upload(await context.canvas.convertToBlob(), "both.png");
    });
    if (!both) return;
    await stage.show(both, `Round ${round + 1}: the same line twice`);
    const choice = await stage.chosen();
    forget(both);
    if (choice === "closed") return;
    if (choice === "resized") continue;
    eye[name] = tried[choice] ?? eye[name];
    round += 1;
  }
  if (!eye) return;
  stage.close();
  for (const name of ["sphere", "cylinder", "axis", "pupil_mm"]) fields[name].value = eye[name];
  await attempt("Checking", check);
}

async function study() {
  const drawn = await prepared((activity) => activity.order("study", { pairs: +$("pairs").value }));
  const choices = [];
  while (drawn && choices.length < drawn.trials.length) {
    const count = `${choices.length + 1}/${drawn.trials.length}`;
    stage.open([["1: left", "1", "ArrowLeft"], ["2: right", "2", "ArrowRight"]], count);
    await stage.show(drawn.trials[choices.length], `Pair ${count}`);
    const choice = await stage.chosen();
    if (choice === "closed") break;
    if (choice !== "resized") choices.push(["left", "right"][choice]);
  }
  stage.close();
  if (drawn) forget(...drawn.trials);
  if (!choices.length) return;
  await attempt("Saving", async (activity) => {
    const { file, picked } = await activity.order("answers", { sheet: drawn.sheet, choices, participant: $("participant").value });
    $("picked").textContent = `You picked ${Object.entries(picked).map(([method, count]) => `${method}: ${count}`).join(", ")}.`;
    Object.assign($("answers"), { href: address(file), hidden: false }).focus();
  });
}

$("size").value = 110 * devicePixelRatio;
for (const input of remembered) input.value = localStorage.getItem(input.name || input.id) ?? input.value;
drawCard();
addEventListener("resize", drawCard);
$("size").oninput = drawCard;
$("size").onchange = remember;
$("eye").onsubmit = (event) => {
  event.preventDefault();
  attempt("Checking", check);
};
$("tune").onclick = tune;
$("read").onclick = () => look("text", (screen, page) => typeset($("text").value, screen, page));
onFiles($("picture"), ([file]) => look("photo", () => [file, 1]));
$("study").onclick = study;
