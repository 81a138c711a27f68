// Package browser drives real Chromium, which can reach only 127.0.0.1.
package browser

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"belay.dev/belay/internal/testkit"
)

// Browser is one tab.
type Browser struct {
	*testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

// Open starts Chromium for the length of a test.
func Open(t *testing.T) *Browser {
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &Browser{T: t, ctx: ctx}
	b.Do(chromedp.EmulateViewport(1200, 760))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil {
				b.mu.Lock()
				b.complaints = append(b.complaints, message.String())
				b.mu.Unlock()
			}
		}
	}()
	return b
}

// Do runs steps in the tab.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	testkit.Must(b, chromedp.Do(b.ctx, steps...))
}

// Visit loads a page.
func (b *Browser) Visit(url string) {
	b.Helper()
	b.Do(chromedp.Navigate(url))
}

// Text returns the value of a JavaScript expression, as text.
func (b *Browser) Text(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	testkit.Must(b, err)
	return value
}

// Await waits until a JavaScript expression is true.
func (b *Browser) Await(expression string) {
	b.Helper()
	testkit.Eventually(b, expression, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")) // it fails while a page loads
		return holds
	})
}

// AwaitText waits until the page has each of the texts.
func (b *Browser) AwaitText(texts ...string) {
	b.Helper()
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		b.Await("document.body.textContent.includes(" + string(quoted) + ")")
	}
}

// Element waits for an element, and returns an expression for it.
func (b *Browser) Element(selector string) string {
	b.Helper()
	quoted, _ := json.Marshal(selector)
	expression := "document.querySelector(" + string(quoted) + ")"
	b.Await(expression)
	return expression
}

// TextOf waits for an element, and returns its text.
func (b *Browser) TextOf(selector string) string {
	b.Helper()
	return b.Text(b.Element(selector) + ".textContent")
}

// Follow goes where a link leads.
func (b *Browser) Follow(selector string) {
	b.Helper()
	b.Visit(b.Text(b.Element(selector) + ".href"))
}

// Prefer chooses the colour scheme dark or light.
func (b *Browser) Prefer(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	testkit.Must(b, err)
}

// WantQuiet requires an empty console. That also catches what the content security policy has refused.
func (b *Browser) WantQuiet() {
	b.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	testkit.Equal(b, b.complaints, nil)
}

// Shoot keeps a picture if SCREENSHOTS names a folder.
func (b *Browser) Shoot(name string) {
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		testkit.Must(b, err)
		testkit.Write(b, filepath.Join(folder, name+".png"), string(picture))
	}
}

// TypeIn runs the command that an element of the page shows.
func (b *Browser) TypeIn(m *testkit.Machine, selector string) testkit.Result {
	b.Helper()
	return m.With("PATH="+m.Bin+":"+os.Getenv("PATH")).Start("bash", "-c", b.TextOf(selector)).End()
}

// Click clicks an element that leads to another page, and waits until that has loaded.
func (b *Browser) Click(selector string) {
	b.Helper()
	b.Text("(window.left = true, " + b.Element(selector) + ".click())")
	b.Await("!window.left && document.readyState === 'complete'")
}
