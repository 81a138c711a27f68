// @ts-check
// Fetches this page again and again, and changes only what differs, so that focus, scrolling and selection stay.

const main = /** @type {HTMLElement} */ (document.getElementById('main'));
const connection = /** @type {HTMLElement} */ (document.getElementById('connection'));
const pause = /** @type {HTMLButtonElement} */ (document.getElementById('pause'));
let paused = false;
let updated = new Date();

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.nodeName + '#' + node.id : node.nodeName);

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function syncAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === shown.getAttribute(name) || (name === 'open' && (value === null || toggled.has(shown)))) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function sync(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.isEqualNode(fresh)) return;
  syncAttributes(shown, fresh);
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const node of [...shown.childNodes]) if (!keys.has(keyOf(node))) node.remove();
  const named = new Map([...shown.children].filter((child) => child.id).map((child) => [keyOf(child), child]));
  let next = shown.firstChild;
  for (const node of wanted) {
    const same = next && keyOf(next) === keyOf(node) ? next : named.get(keyOf(node));
    named.delete(keyOf(node));
    if (same === next) next = next.nextSibling;
    else shown.insertBefore(same ?? node, next);
    if (same) sync(same, node);
  }
  while (next) {
    const spare = next;
    next = next.nextSibling;
    spare.remove();
  }
}

// What the user has opened or closed stays so.
/** @type {WeakSet<Element>} */
const toggled = new WeakSet();
main.addEventListener('click', ({ target }) => {
  const details = target instanceof Element ? target.closest('summary')?.parentElement : null;
  if (details) toggled.add(details);
});

/** @param {string} trouble is empty while the page is live. */
function report(trouble) {
  const text = trouble && `Not live. This page is from ${updated.toLocaleTimeString()}. ${trouble}`;
  if (connection.textContent !== text) connection.textContent = text;
}

// A dashboard that hangs gives no error, so the page also stops looking live when no update has come for this many milliseconds.
const patience = 4000;
let watchdog = 0;

function expectUpdate() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    if (connection.textContent) return;
    report(document.hidden ? 'It is being updated.' : 'The dashboard or the API is slow to answer. This page goes on trying.');
  }, patience);
}

// Another user may have taken the port of a dashboard that has ended, so the server has to show that it knows the token before it is sent.
async function serverKnowsToken() {
  const encode = (/** @type {string} */ text) => new TextEncoder().encode(text);
  const address = document.querySelector('meta[name=server]')?.getAttribute('content');
  const token = new URLSearchParams(location.search).get('token') ?? '';
  const challenge = crypto.randomUUID();
  const key = await crypto.subtle.importKey('raw', encode(token), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
  const proof = new Uint8Array(await crypto.subtle.sign('HMAC', key, encode(`${address} ${challenge}`)));
  const response = await fetch(`/proof?challenge=${challenge}`, { signal: AbortSignal.timeout(30000) });
  return (await response.text()) === [...proof].map((byte) => byte.toString(16).padStart(2, '0')).join('');
}

async function refresh() {
  if (!(await serverKnowsToken())) {
    return report('Another program answers on this port, or the token is an old one. Open the URL that “belay dashboard” has printed.');
  }
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  const text = await response.text();
  if (paused) return;
  const page = new DOMParser().parseFromString(text, 'text/html');
  const fresh = page.getElementById('main');
  if (!fresh) return report(text);
  // An error has given way to a page that is too costly to fetch again and again, and that has no script.
  if (page.querySelector('meta[name=updates]')) return location.reload();
  // What was last seen is worth more than an error in its place.
  if (response.status >= 500 && !document.getElementById('trouble')) {
    return report([...fresh.querySelectorAll('p')].map((line) => line.textContent).join(' '));
  }
  const focused = document.activeElement;
  sync(main, fresh);
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = page.title;
  updated = new Date();
  report('');
  expectUpdate();
}

/** @param {number} delay in milliseconds. */
function schedule(delay) {
  setTimeout(async () => {
    const began = performance.now();
    if (!paused && !document.hidden) {
      await refresh().catch(() => report('The dashboard does not answer. Run “belay dashboard” again, and this page goes on.'));
    }
    schedule(Math.min(Math.max(1000, performance.now() - began), 2000));
  }, delay);
}

pause.hidden = false;
pause.addEventListener('click', () => {
  paused = !paused;
  pause.textContent = paused ? 'Resume updates' : 'Pause updates';
  report(paused ? 'Updates are paused.' : 'It is being updated.');
});
expectUpdate();
schedule(1000);
