// A click on a [data-zoom] button shows that card's picture large, beside its caption.
{
  const make = (name, properties, ...children) => {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...children);
    return element;
  };
  const picture = make("img");
  const text = make("div");
  const step = (label, by) => make("button", { type: "button", onclick: () => move(by) }, label);
  const buttons = make("form", { method: "dialog" }, step("← Previous", -1), step("Next →", 1));
  buttons.append(make("button", { autofocus: true }, "Close"));
  const dialog = make("dialog", { id: "zoom" }, make("div", {}, picture, make("div", {}, buttons, text)));
  let current;

  function show(button) {
    current = button;
    const card = document.getElementById(button.dataset.zoom);
    const small = card.querySelector(".picture img");
    Object.assign(picture, { src: small.dataset.large || small.src, alt: small.alt });
    text.replaceChildren(card.querySelector(".text").cloneNode(true));
  }

  function move(by) {
    const group = current.closest("[data-zoom-group]") ?? document;
    const visible = [...group.querySelectorAll("[data-zoom]")].filter((one) => one.offsetParent);
    show(visible.at((visible.indexOf(current) + by) % visible.length));
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-zoom]");
    if (target === dialog) dialog.close();
    if (!button) return;
    show(button);
    document.body.append(dialog);
    dialog.showModal();
  });
  dialog.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by) move(by);
    event.stopPropagation();
  });
  window.addEventListener("popstate", () => dialog.close());
}
