// Refreshing a part of the page under somebody's hands. Only what differs is touched, so focus,
// selected text, scroll and unfolded details stay.

// Nodes are the same thing if they have the same key, and otherwise by their order.
function kindOf(node) {
  return `${node.nodeName} ${node.dataset?.key ?? ''}`;
}

// Gives a node an identity among its siblings, for a list whose items come, go or move.
export function keyed(node, ...key) {
  if (node) node.dataset.key = JSON.stringify(key);
  return node;
}

// Replacing less than all of a text keeps a selection in the rest of it.
function patchText(old, {data}) {
  const most = Math.min(old.length, data.length);
  let [head, tail] = [0, 0];
  while (head < most && old.data[head] === data[head]) head++;
  while (head + tail < most && old.data.at(-1 - tail) === data.at(-1 - tail)) tail++;
  old.replaceData(head, old.length - head - tail, data.slice(head, data.length - tail));
}

function patchElement(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || name === 'aria-busy' || value === old.getAttribute(name)) continue;
    if (value === null)
      old.removeAttribute(name);
    else if (name === 'style')
      old.style.cssText = value;  // The page's policy forbids setting it as an attribute.
    else
      old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
}

function isInUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) ||
      (!selection.isCollapsed && selection.containsNode(node, true));
}

// Makes the children of `parent` look like `nodes`, which it uses up.
export function patch(parent, nodes) {
  const spare = new Map();
  for (const old of parent.childNodes)
    (spare.get(kindOf(old)) ?? spare.set(kindOf(old), []).get(kindOf(old))).push(old);
  const wanted = nodes.map(fresh => {
    const old = spare.get(kindOf(fresh))?.shift();
    if (old instanceof Element)
      patchElement(old, fresh);
    else if (old && old.data !== fresh.data)
      patchText(old, fresh);
    return old ?? fresh;
  });
  for (const old of [...spare.values()].flat()) old.remove();

  // A node that is moved loses focus and selection, so the others move around it.
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === parent && isInUse(node)))
      next = node.nextSibling;
    else
      parent.insertBefore(node, next);
  }
}
