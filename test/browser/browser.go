// Package browser drives one tab of a headless Chromium through the DevTools protocol, over a pair of pipes.
package browser

import (
	"bufio"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Screenshots is where InEveryLayout saves its pictures. Empty means nowhere.
var Screenshots = flag.String("screenshots", "", "save pictures of the dashboard in this `folder`")

// Tab is an open tab. Any script error or breach of the page's policy fails the test.
type Tab struct {
	t       *testing.T
	to      *os.File
	from    *bufio.Reader
	session string
}

// Start starts the Chromium at that path, until the test ends.
func Start(t *testing.T, chromium string) *Tab {
	commands, to, err1 := os.Pipe()
	from, replies, err2 := os.Pipe()
	profile, err3 := os.MkdirTemp("", "chromium") // not t.TempDir, which fails if a dying child still writes there
	cmd := exec.Command(chromium, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--hide-scrollbars", "--disable-gpu",
		"--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "HOME="+profile), []*os.File{commands, replies}
	if err := errors.Join(err1, err2, err3, cmd.Start(), commands.Close(), replies.Close(), from.SetDeadline(time.Now().Add(8*time.Minute))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		to.Close() // which makes it quit
		_ = cmd.Wait()
		os.RemoveAll(profile)
	})
	b := &Tab{t: t, to: to, from: bufio.NewReader(from)}
	tab := b.Call("Target.createTarget", `{"url":"about:blank"}`).Get("targetId").Str
	b.session = b.Call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, tab).Get("sessionId").Str
	b.Call("Runtime.enable", "{}")
	b.Call("Log.enable", "{}")
	b.Call("Emulation.setFocusEmulationEnabled", `{"enabled":true}`)
	b.Resize(wide)
	return b
}

// Call calls a method of the protocol. Its params are a format for JSON.
func (b *Tab) Call(method, params string, args ...any) gjson.Result {
	fmt.Fprintf(b.to, `{"id":1,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.session, method, fmt.Sprintf(params, args...))
	for {
		text, err := b.from.ReadString(0)
		if err != nil {
			b.t.Fatalf("%s: %v", method, err)
		}
		message := gjson.Parse(text)
		if message.Get("method").Str == "Runtime.exceptionThrown" || message.Get("params.entry.source").Str == "security" {
			b.t.Error(text)
		}
		if message.Get("id").Exists() {
			return message.Get("result")
		}
	}
}

// Open goes to a link.
func (b *Tab) Open(link string) { b.Call("Page.navigate", `{"url":%q}`, link) }

// Eval returns the value of a script, which does not exist if the script fails.
func (b *Tab) Eval(script string) gjson.Result {
	return b.Call("Runtime.evaluate", `{"expression":%q,"returnByValue":true}`, script).Get("result.value")
}

// Await waits until a script's value is true.
func (b *Tab) Await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !b.Eval(condition).Bool(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true at a width of %s: %s\n%.5000s", b.Eval("innerWidth"), condition, b.Eval("document.body.innerText"))
		}
	}
}

// Shows waits until the first element that matches has this text, however it is spaced.
func (b *Tab) Shows(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`document.querySelector(%q).innerText.replace(/\s+/g, " ").includes(%q)`, selector, text))
}

// Click clicks the first element that matches, once it is on show.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("((e) => e.checkVisibility() && !e.click())(document.querySelector(%q))", selector))
}

// Enter gives a field or a menu a value, as a user would.
func (b *Tab) Enter(selector, value string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event("input", {bubbles: true}))`, selector, value))
}

// Press presses Enter or Escape.
func (b *Tab) Press(key string) {
	code, text := 27, ""
	if key == "Enter" {
		code, text = 13, "\r"
	}
	b.Call("Input.dispatchKeyEvent", `{"type":"keyDown","key":%q,"windowsVirtualKeyCode":%d,"text":%q}`, key, code, text)
	b.Call("Input.dispatchKeyEvent", `{"type":"keyUp","key":%q,"windowsVirtualKeyCode":%d}`, key, code)
}

// Focus gives the keyboard's focus to the first element that matches, once there is one.
func (b *Tab) Focus(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`((e) => (e.focus(), document.activeElement === e))(document.querySelector(%q))`, selector))
}

// HasFocusInView waits until an element that matches has the focus, is in the window, and is covered by nothing.
func (b *Tab) HasFocusInView(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`((e, box = e.getClientRects()[0]) => e.matches(%q) &&
		e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)))(document.activeElement)`, selector))
}

const narrow, medium, wide = 375, 800, 1280

// Resize sets the window's width.
func (b *Tab) Resize(width int) {
	b.Call("Emulation.setDeviceMetricsOverride", `{"width":%d,"height":800,"deviceScaleFactor":1,"mobile":false}`, width)
}

// faintText lists the text on show that has less contrast than WCAG AA asks for.
const faintText = `(() => {
	const pixel = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (colours) => {
		for (pixel.fillStyle of colours) pixel.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const styles = (e) => e ? [...styles(e.parentElement), getComputedStyle(e)] : [];
	return [...document.body.querySelectorAll("*")].filter((e) => {
		if (!e.checkVisibility() || ![...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim())) return false;
		const layers = styles(e), behind = layers.map((s) => s.backgroundColor);
		const ratio = luminance([...behind, layers.at(-1).color]) / luminance(behind);
		return Math.max(ratio, 1 / ratio) < 4.5 || layers.some((s) => s.opacity < 1);
	}).map((e) => e.textContent);
})()`

// InEveryLayout checks that the page follows the theme, fits the window and is legible. It ends wide.
func (b *Tab) InEveryLayout(name string) {
	b.t.Helper()
	for _, width := range []int{narrow, medium, wide} {
		for theme, brightness := range map[string]string{"light": "> 200", "dark": "< 50"} {
			b.Call("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%q}]}`, theme)
			b.Resize(width)
			b.Await(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] ` + brightness)
			b.savePicture(fmt.Sprintf("%s-%s-%d.png", name, theme, width))
			b.Await(fmt.Sprintf(`document.documentElement.scrollWidth === %d`, width))
			b.Await(`[...document.querySelectorAll("section > *")].every((e) => getComputedStyle(e).overflowX !== "auto" || e.scrollWidth <= e.clientWidth)`)
			if faint := b.Eval(faintText).Raw; faint != "[]" {
				b.t.Errorf("%s, %s: too little contrast in %.500s", name, theme, faint)
			}
		}
	}
}

func (b *Tab) savePicture(name string) {
	if *Screenshots == "" {
		return
	}
	picture, err := base64.StdEncoding.DecodeString(b.Call("Page.captureScreenshot", `{"captureBeyondViewport":true}`).Get("data").Str)
	if err := errors.Join(err, os.WriteFile(filepath.Join(*Screenshots, name), picture, 0o600)); err != nil {
		b.t.Fatal(err)
	}
}
