//go:build browser

// Package browser drives the console's pages in Chromium, against the real programs.
package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	sandbox.Main(m, func(sandbox.T) {})
}

// tab is a Chromium of one test's own. The test fails if a page logs an error, which a breach of its policy is too.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu       sync.Mutex
	problems []chromedp.ConsoleMessage
}

func newTab(t *testing.T, base string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(sandbox.Tool(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(sandbox.Timeout))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{t: t, ctx: ctx, base: base}
	messages := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning {
				b.mu.Lock()
				b.problems = append(b.problems, m)
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		reader.Wait()
		for _, m := range b.problems {
			t.Errorf("%s logged %s", m.URL, m)
		}
	})
	b.resize(1280, 800)
	return b
}

// excuse forgets what one part of the browser has logged so far, and counts it.
func (b *tab) excuse(source string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.problems)
	b.problems = slices.DeleteFunc(b.problems, func(m chromedp.ConsoleMessage) bool { return m.Source == source })
	return before - len(b.problems)
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, sandbox.Timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *tab) open(path string) { b.t.Helper(); run(b, chromedp.Navigate(b.base+path)) }

func (b *tab) click(selector string) { b.t.Helper(); run(b, chromedp.Click(chromedp.CSS(selector))) }

// press sends keys to whatever has the focus.
func (b *tab) press(keys string) { b.t.Helper(); run(b, chromedp.KeyEvent(keys)) }

// shortcut sends a key and its character as one event, as a keyboard does, so that a page can take it for itself.
func (b *tab) shortcut(key string) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Text: key}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) resize(width, height int64) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, height))
}

func (b *tab) inZone(zone string) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone}); err != nil {
		b.t.Fatal(err)
	}
}

// prelude gives each expression $ and $$, for one element and for all.
const prelude = `const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];`

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf("{ %s %s }", prelude, expression)))
}

// await waits until an expression is true.
func (b *tab) await(expression string) {
	b.t.Helper()
	sandbox.Eventually(b.t, expression, func() error {
		page, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`{ %s (%s) ? "" : location.href + "\n" + document.body.innerText }`, prelude, expression)))
		if page != "" {
			return fmt.Errorf("the page is %s", page)
		}
		return err
	})
}

// expect checks an expression that must be true already.
func (b *tab) expect(expression string) {
	b.t.Helper()
	if !eval[bool](b, "Boolean("+expression+")") {
		b.t.Errorf("%s is not so on %s", expression, eval[string](b, `location.href + "\n" + document.body.innerText`))
	}
}

// shows waits until the visible text of an element has some words.
func (b *tab) shows(selector, words string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`$(%q)?.checkVisibility() && $(%[1]q).innerText.includes(%q)`, selector, words))
}

// lists waits until the page's list has exactly these names, in this order.
func (b *tab) lists(names ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`$$("#list a.name").map((a) => a.textContent).join() === %q`, strings.Join(names, ",")))
}
