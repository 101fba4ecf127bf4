// Sends the order of a button to the API, once it is confirmed, and shows the receipt.
import { update, visit } from "./live.js";

const dialog = document.getElementById("confirm");
const form = dialog.querySelector("form");
const proceed = document.getElementById("proceed");

// Gives what was filled in, or nothing if the order is called off.
async function confirmed(button) {
  const { question, effect, shards } = button.dataset;
  if (!question) return {};
  form.reset();
  document.getElementById("question").textContent = question;
  document.getElementById("effect").textContent = effect;
  proceed.textContent = button.textContent;
  proceed.className = button.classList.contains("danger") ? "primary danger" : "primary";
  form.querySelector("fieldset").disabled = !shards;
  const { param, shard } = form.elements;
  shard.max = shards - 1;
  shard.parentElement.hidden = shards === "1";
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "proceed") return null;
  return { param: param.value || undefined, shard: shard.value ? Number(shard.value) : undefined };
}

function tell(mark, message) {
  const receipt = Object.assign(document.createElement("p"), { className: mark, textContent: message });
  document.getElementById("receipts").replaceChildren(receipt);
  receipt.addEventListener("click", () => receipt.remove());
  if (mark === "ok") setTimeout(() => receipt.remove(), 6000);
}

addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-order]");
  if (!button || button.ariaDisabled || button.ariaBusy) return;
  // Read now: the page goes on changing behind the question.
  const { order, body = "{}" } = button.dataset;
  const filled = await confirmed(button);
  if (!filled) return;
  button.ariaBusy = "true";
  let receipt = {};
  try {
    const response = await fetch(order, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...JSON.parse(body), ...filled }),
    });
    receipt = await response.json();
    tell(response.ok ? "ok" : "failed", receipt.message ?? receipt.error);
  } catch {
    tell("failed", "No answer came from the agent, so the order may or may not have been carried out.");
  }
  if (receipt.run_id) await visit(`?${new URLSearchParams({ run: receipt.run_id })}`, { fresh: true });
  else await update({ fresh: true });
  button.ariaBusy = null;
});
