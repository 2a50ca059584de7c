// The page holds every offer. This script shows the chosen one, fills in its addresses and copies its commands.
"use strict";

const card = document.getElementById("card");
const python = document.getElementById("python");
const installer = document.getElementById("installer");
const rocmIndex = document.getElementById("rocm-index");
const offers = [...document.querySelectorAll(".offer")];
const originalWords = new Map([...document.querySelectorAll("pre span")].map((word) => [word, word.textContent]));

// Returns an address as one argument, in which neither Command Prompt nor PowerShell finds a command.
function quoted(url) {
  return `"${url.href.replace(/["$`]/g, encodeURIComponent)}"`;
}

function fillIn(offer) {
  const replacements = new Map([
    ["pip", installer.value],
    ['"%WHEEL_INDEX%"', quoted(new URL(offer.dataset.index, location.href))],
  ]);
  if (rocmIndex?.value && rocmIndex.validity.valid) {
    replacements.set("%ROCM_INDEX%", quoted(new URL(rocmIndex.value)));
  }
  for (const word of offer.querySelectorAll("pre span")) {
    const original = originalWords.get(word);
    word.textContent = replacements.get(original) ?? original;
  }
}

function suits(offered, chosen) {
  return offered === chosen || offered === "any";
}

function showChoice() {
  const forCard = offers.filter((offer) => card.value && suits(offer.dataset.target, card.value));
  const chosen = forCard.filter((offer) => suits(offer.dataset.python, python.value));
  for (const offer of offers) {
    offer.hidden = !chosen.includes(offer);
  }
  for (const offer of chosen) {
    fillIn(offer);
  }
  let notice = "";
  if (!card.value) {
    notice = "Choose your card to get its commands.";
  } else if (!chosen.length) {
    const pythons = [...new Set(forCard.map((offer) => offer.dataset.python))];
    notice = `This card has no wheels for Python ${python.value}. Choose ${pythons.join(" or ")}.`;
  }
  document.getElementById("notice").textContent = notice;
}

async function copy(button) {
  const code = button.closest("li").querySelector("code");
  let copied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // A page that is served over plain HTTP gets no `navigator.clipboard`.
    getSelection().selectAllChildren(code);
    copied = document.execCommand("copy");
  }
  const announcement = document.getElementById("copied");
  button.textContent = announcement.textContent = copied ? "Copied" : "Press Ctrl+C";
  setTimeout(() => {
    button.textContent = "Copy";
    announcement.textContent = "";
  }, 2000);
}

for (const element of document.querySelectorAll(".with-script, .without-script")) {
  element.hidden = element.classList.contains("without-script");
}
for (const details of document.querySelectorAll(".card")) {
  details.open = true;
  details.classList.remove("card");
}
for (const button of document.querySelectorAll(".offer button")) {
  button.addEventListener("click", () => copy(button));
}
document.querySelector(".picker").addEventListener("input", showChoice);
// After a reload or a step back, the browser restores the choices without an input event.
addEventListener("pageshow", () => setTimeout(showChoice));
showChoice();
