package browser

import (
	"fmt"

	"github.com/chromedp/chromedp"

	"belay.dev/belay/internal/testkit"
)

// flaws lists what would keep somebody from reading a page: width, contrast below WCAG's 4.5, or a state or control with no words.
const flaws = `(() => {
  const found = [], pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const luminance = (...layers) => {
    for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => ((c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  if (document.documentElement.scrollWidth > document.documentElement.clientWidth) found.push('it scrolls sideways');
  for (const e of document.querySelectorAll('body *')) {
    if (e.closest('svg') || ![...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim())) continue;
    const behind = [];
    for (let at = e; at; at = at.parentElement) behind.unshift(getComputedStyle(at).backgroundColor);
    const ratio = luminance(...behind) / luminance(...behind, getComputedStyle(e).color);
    if (Math.max(ratio, 1 / ratio) < 4.5) found.push('faint: ' + e.textContent);
  }
  for (const e of document.querySelectorAll('a, button, summary, .badge, .entry, .signal')) {
    if (!e.textContent.trim()) found.push('wordless: ' + e.outerHTML);
  }
  if (document.querySelectorAll('h1').length !== 1) found.push('not one h1');
  return found;
})()`

// WantReadable looks for flaws on a narrow and a wide screen, in both colour schemes.
func (b *Browser) WantReadable(page string) {
	b.Helper()
	for _, width := range []int64{360, 1200} {
		b.Do(chromedp.EmulateViewport(width, 760))
		var colours []string
		for _, scheme := range []string{"dark", "light"} {
			b.Prefer(scheme)
			name := fmt.Sprintf("%s-%d-%s", scheme, width, page)
			if b.Shoot(name); b.Text(flaws) != "" {
				b.Errorf("%s: %s", name, b.Text(flaws))
			}
			colours = append(colours, b.Text("getComputedStyle(document.body).backgroundColor"))
		}
		testkit.Equal(b, colours[0] != colours[1], true)
	}
	testkit.Equal(b, b.Text("performance.getEntriesByType('resource').every((r) => r.name.startsWith(location.origin))"), "true")
}
