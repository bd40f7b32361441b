const cards = [...document.querySelectorAll("#cards > article")].map((card) => ({
  card,
  text: card.textContent.toLowerCase(),
  labels: [...card.querySelectorAll(".chips li")].map((chip) => chip.textContent),
}));
const finding = document.getElementById("finding");
const search = document.getElementById("search");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { card, text, labels } of cards) {
    const hasFinding = !finding.value || labels.includes(finding.value);
    card.hidden = !(hasFinding && words.every((word) => text.includes(word)));
    shown += !card.hidden;
  }
  document.getElementById("count").textContent = `${shown} shown`;
}

if (finding) {
  finding.addEventListener("change", filter);
  search.addEventListener("input", filter);
}
for (const image of document.querySelectorAll("img[data-card]")) {
  image.src = cards[image.dataset.card].card.querySelector("img").src;
  image.parentElement.addEventListener("click", () => {
    finding.value = search.value = "";
    filter();
  });
}
