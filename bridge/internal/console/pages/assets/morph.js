// morph makes an element like a newer one by changing only what differs. So scroll, focus, typing and open details stay.
"use strict";

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Changing a menu's options would close it.
  if (old.matches("select:focus")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

// A child is matched by its id, or else with the next of its kind that has none.
function morphChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, morphKey);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(morphKey(child))?.shift(), child]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [match, child] of pairs) {
    const node = match ?? child;
    // Moving an element takes its focus, so the others move round that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else old.insertBefore(node, next);
    if (match) morph(match, child);
  }
}

function morphKey(node) {
  return `${node.nodeName}#${node.id ?? ""}`;
}
