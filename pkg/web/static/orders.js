// Sends the order of a button to the API, once it is confirmed, and shows the receipt.
import { update, visit } from "./live.js";

const dialog = document.getElementById("confirm");
const form = dialog.querySelector("form");
const proceed = document.getElementById("proceed");

function tell(mark, message) {
  const receipt = Object.assign(document.createElement("p"), { className: mark, textContent: message });
  document.getElementById("receipts").replaceChildren(receipt);
  receipt.addEventListener("click", () => receipt.remove());
  if (mark === "ok") setTimeout(() => receipt.remove(), 6000);
}

async function send(button, url, body) {
  button.ariaBusy = "true";
  let receipt = {};
  try {
    const response = await fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
    receipt = await response.json();
    tell(response.ok ? "ok" : "failed", receipt.message ?? receipt.error);
  } catch {
    tell("failed", "No answer came from the agent, so the order may or may not have been carried out.");
  }
  if (receipt.run_id) await visit(`?${new URLSearchParams({ run: receipt.run_id })}`, { fresh: true });
  else await update({ fresh: true });
  button.ariaBusy = null;
}

// The button is read once, here: the page goes on changing behind the question.
function ask(button) {
  const { order, body = "{}", question, effect, shards } = button.dataset;
  const { param, shard } = form.elements;
  form.reset();
  document.getElementById("question").textContent = question;
  document.getElementById("effect").textContent = effect;
  proceed.textContent = button.textContent;
  proceed.className = button.classList.contains("danger") ? "primary danger" : "primary";
  form.querySelector("fieldset").disabled = !shards;
  shard.max = shards - 1;
  shard.parentElement.hidden = shards === "1";
  form.onsubmit = ({ submitter }) => {
    const filled = { param: param.value || undefined, shard: shard.value ? Number(shard.value) : undefined };
    if (submitter === proceed) send(button, order, { ...filled, ...JSON.parse(body) });
  };
  dialog.showModal();
}

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-order]");
  if (!button || button.ariaDisabled || button.ariaBusy) return;
  if (button.dataset.question) ask(button);
  else send(button, button.dataset.order, {});
});
