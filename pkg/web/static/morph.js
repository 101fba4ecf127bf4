// Makes an element like another while keeping the nodes that both have, and
// with them the focus, the scroll positions and what has been typed.

const keyOf = (node) => node.id || node.dataset?.key || node.nodeName;

export function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open" && name !== "aria-busy") node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  // A script fills an element that has data-own.
  if (!node.hasAttribute("data-own")) morphChildren(node, wanted);
}

function morphChildren(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const children = [...wanted.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  // Moving an element loses its focus and its scroll positions, so only what is out of order moves.
  const elements = children.filter((child) => child.nodeType === Node.ELEMENT_NODE);
  let next = parent.firstElementChild;
  for (const element of elements) {
    if (element.contains(document.activeElement)) next = element;
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
  children.forEach((child, i) => {
    const place = i > 0 ? children[i - 1].nextSibling : parent.firstChild;
    if (child.nodeType !== Node.ELEMENT_NODE && child !== place) parent.insertBefore(child, place);
  });
}
