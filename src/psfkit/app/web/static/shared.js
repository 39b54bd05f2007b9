// What the three pages share: talking to the server, showing how work goes, and taking files.

export const $ = (id) => document.getElementById(id);
export const address = (token) => `/api/files/${token}`;

async function ask(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("psfkit does not answer. Is psfkit serve still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error ?? response.statusText);
  return answer;
}

const running = new Map(); // by name, the latest last

function showWork() {
  const latest = [...running.values()].at(-1);
  $("working").hidden = !latest;
  $("doing").textContent = latest?.name ?? "";
  if (latest?.share) $("progress").value = latest.share;
  else $("progress").removeAttribute("value");
}

export function cancelAll() {
  for (const activity of running.values()) activity.abort();
}
$("cancel").onclick = cancelAll;

class Activity extends AbortController {
  async upload(file, name = file.name) {
    const options = { method: "POST", body: file, signal: this.signal };
    return (await ask(`/api/files?name=${encodeURIComponent(name)}`, options)).token;
  }

  /** Return the result of an order, with its `notes`. */
  async order(kind, fields) {
    const { token } = await ask(`/api/jobs/${kind}`, { method: "POST", body: JSON.stringify(fields) });
    try {
      for (;;) {
        const job = await ask(`/api/jobs/${token}`, { signal: this.signal });
        if (job.over && job.error) throw new Error(job.error);
        if (job.over) return { ...job.result, notes: job.notes };
        this.share = job.share;
        showWork();
      }
    } finally {
      if (this.signal.aborted) ask(`/api/jobs/${token}`, { method: "DELETE" }).catch(() => {});
    }
  }
}

export function complain(error) {
  if (error.name !== "AbortError") $("error").append(`${error.message}\n`);
}

/** Run `steps(activity)` under a progress bar. It ends any other of its name. */
export async function attempt(name, steps) {
  const activity = Object.assign(new Activity(), { name });
  running.get(name)?.abort();
  running.set(name, activity);
  $("error").textContent = "";
  showWork();
  try {
    await steps(activity);
  } catch (error) {
    complain(error);
  } finally {
    if (running.get(name) === activity) running.delete(name);
    showWork();
  }
}

export function forget(...tokens) {
  for (const token of tokens.filter(Boolean)) ask(address(token), { method: "DELETE" }).catch(() => {});
}

export function showNotes(lines) {
  $("notes").replaceChildren(...lines.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
}

/** Show a picture with one of its pixels on each pixel of the screen. */
export async function showExactly(image, token) {
  const loaded = Object.assign(new Image(), { src: address(token) });
  await loaded.decode();
  image.src = loaded.src;
  image.style.width = `${loaded.naturalWidth / devicePixelRatio}px`;
  image.style.height = `${loaded.naturalHeight / devicePixelRatio}px`;
  await image.decode();
}

export function screenPixels(element) {
  const { width, height } = element.getBoundingClientRect();
  return [width, height].map((side) => Math.min(Math.max(Math.floor(side * devicePixelRatio), 1), 7680));
}

/** Call back once the window has stopped changing its size or its zoom. */
export function onResize(changed) {
  let timer;
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(changed, 300);
  });
}

export function onFiles(input, taken) {
  const zone = input.closest("label");
  input.onchange = () => {
    if (input.files.length) taken([...input.files]);
    input.value = "";
  };
  ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  ondragleave = () => zone.classList.remove("over");
  ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) taken([...event.dataTransfer.files]);
  };
}

export function download({ file, name }) {
  Object.assign(document.createElement("a"), { href: address(file), download: name }).click();
}
