package web_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"ejd/internal/rig"
)

const withDashboard = "http: {listen: '127.0.0.1:0'}"

// browser is Chromium, signed in to one agent. It fails the test if a page
// throws, breaks its content policy, or asks anything of another origin.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string
}

// signInAddress waits for the agent to know the token.
func signInAddress(t testing.TB, a *rig.Agent) *url.URL {
	t.Helper()
	var printed rig.Result
	rig.Wait(t, "the sign-in address", func() bool { printed = a.Try("dashboard"); return printed.Code == 0 })
	address, err := url.Parse(strings.TrimSpace(printed.Stdout))
	rig.Check(t, err)
	return address
}

func signIn(t *testing.T, a *rig.Agent) *browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("these tests need Chromium, which `make test` installs: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WindowSize(1400, 1000), chromedp.WSURLReadTimeout(rig.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Env("TMPDIR="+a.Dir), // a Chromium that is killed leaves its folders behind
		// Whatever a page or the browser itself may ask for, nothing leaves loopback.
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	address := signInAddress(t, a)
	b := &browser{t: t, ctx: ctx, origin: "http://" + address.Host}
	b.watch()
	b.do(chromedp.Navigate(address.String()))
	return b
}

func (b *browser) watch() {
	var (
		mu       sync.Mutex
		faults   []string
		requests int
	)
	rig.Check(b.t, chromedp.Listen(b.ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if requests++; !strings.HasPrefix(e.Request.URL, b.origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "a request to "+e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			details, _ := json.Marshal(e.ExceptionDetails)
			faults = append(faults, "an exception: "+string(details))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	b.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || requests == 0 {
			b.t.Errorf("in %d requests, the browser saw:\n%s", requests, strings.Join(faults, "\n"))
		}
	})
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	rig.Check(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.origin + path))
}

// eval gives the value of a JavaScript expression as text, or the error that it threw.
func (b *browser) eval(expression string) string {
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return text
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b *browser) await(expression, want string) {
	b.t.Helper()
	var got string
	if !rig.Within(rig.Patience, func() bool { got = b.eval(expression); return got == want }) {
		b.t.Fatalf("%s stayed %q, want %q; the page says:\n%s", expression, got, want, b.eval("document.body.innerText"))
	}
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func count(selector string) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length", selector)
}

// texts is the text of each element, joined with commas.
func texts(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent.trim())", selector)
}

// see waits for an element to show some text.
func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s.innerText.includes(%q)", element(selector), text), "true")
}

// press uses a link or a button by the keyboard, which no change of layout can make miss.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => (e.focus(), e === document.activeElement && !e.ariaDisabled && !e.ariaBusy))(%s)", element(selector)), "true")
	b.do(chromedp.KeyEvent("\r"))
}

// order presses a button, confirms, and waits for the receipt.
func (b *browser) order(button, receipt string) {
	b.t.Helper()
	b.press(button)
	b.press("dialog[open] #proceed")
	b.see("#receipts", receipt)
}

// search types a slash and some text. chromedp.KeyEvent would insert the slash even though the page has taken it.
func (b *browser) search(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	rig.Check(b.t, err)
	b.do(chromedp.KeyEvent(text))
}
