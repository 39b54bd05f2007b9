// The whole window as a screen: a picture pixel for pixel, and choices that keys or clicks make.

import { $, cancelAll, onResize, screenPixels, showExactly } from "./shared.js";

let answer = () => {};
let choices = [];

/** Open the stage with choices, each a label and its keys; return its size in the screen's pixels. */
export function open(offered, caption = "") {
  choices = offered;
  const buttons = offered.map(([label], number) =>
    Object.assign(document.createElement("button"), { textContent: label, onclick: () => answer(number) }),
  );
  const close = Object.assign(document.createElement("button"), { textContent: "Close", onclick: () => $("stage").close() });
  $("keys").replaceChildren(caption, ...buttons, close);
  if (!$("stage").open) $("stage").showModal();
  $("image").hidden = true;
  $("stage").append($("status")); // nothing outside a modal dialog can be seen or used
  $("stage").focus();
  return screenPixels($("shown"));
}

export const close = () => $("stage").close();

export async function show(token, description) {
  await showExactly($("image"), token);
  Object.assign($("image"), { alt: description, hidden: false });
}

/** Return the number of the next choice, "resized", or "closed". */
export function chosen() {
  return $("stage").open ? new Promise((resolve) => (answer = resolve)) : "closed";
}

$("stage").tabIndex = -1;
$("stage").onkeydown = (event) => {
  const number = choices.findIndex(([, ...keys]) => keys.includes(event.key));
  if (number < 0 || event.repeat || (event.key === " " && event.target.matches("button"))) return;
  event.preventDefault();
  answer(number);
};
$("stage").onclose = () => {
  if ($("stage").open) return;
  document.body.append($("status"));
  answer("closed");
};
$("stage").oncancel = cancelAll;
onResize(() => answer("resized"));
