//go:build browser

package page_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

var pictures = flag.String("pictures", "", "a directory to save screenshots in")

// tab is a page in a headless Chromium of its own.
type tab struct {
	*testing.T
	ctx context.Context
}

func open(t *testing.T, url string) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url))
	return b
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b tab, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return value
}

// await waits until the text of an element has all the phrases.
func (b tab) await(selector string, phrases ...string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); len(phrases) > 0; {
		text := evaluate[string](b, fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector))
		if strings.Contains(text, phrases[0]) {
			phrases = phrases[1:]
		} else if time.Sleep(50 * time.Millisecond); time.Now().After(deadline) {
			b.Fatalf("%s does not say %q, but:\n%s", selector, phrases[0], text)
		}
	}
}

// click clicks just inside an element's top left corner.
func (b tab) click(selector string) {
	b.Helper()
	at := evaluate[struct{ X, Y float64 }](b, fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: "center"});
		element.getBoundingClientRect().toJSON();
	}`, selector))
	b.do(chromedp.MouseClickXY(at.X+2, at.Y+2))
}

func (b tab) photograph(name string) {
	if *pictures == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))
		evaluate[bool](b, `dispatchEvent(new Event("resize"))`) // repaints the map
		picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
		if err := os.WriteFile(filepath.Join(*pictures, name+"-"+scheme+".png"), picture, 0o644); err != nil {
			b.Fatal(err)
		}
	}
}

func TestThePageExplainsOneCPUShort(t *testing.T) {
	c, trainer := oneCPUShort(t)
	b := open(t, addressOf(c.Replicas()[0]))
	b.await("#queue", "load_data", "blocked", "1 CPU", "group trainer", "28")
	b.await("#usage", "25 used", "3 reserved, idle")
	b.await("#replicas", c.Addresses()[0], "leader")
	b.photograph("one-cpu-short")

	b.click("#search")
	b.do(chromedp.KeyEvent("COORD"))
	b.await("#queue", "Nothing matches")
	b.await("#nodes .node", trainer.Nodes()[0], "coordinator")
	b.await("#groups", trainer.Nodes()[0], "coordinator", "6 more bundles")

	b.click(".brand")
	b.await("#queue", "load_data")
	c.AddNodes("cpu", 1, amounts{"CPU": 1})
	b.await("#queue", "Nothing is waiting")
	b.await("#nodes .node", "cpu-0", "load_data")

	c.Replicas()[0].Stop()
	b.await("#pulse", "No answer")
}

func TestNamesStayTextBehindAToken(t *testing.T) {
	const script, image = "<script>alert(1)</script>", "<img src=x onerror=alert(1)>"
	c := integration.Start(t, withPage, integration.Nodes("cpu", 1, amounts{"CPU": 1, image: 1}),
		integration.Daemon(func(c *gcs.Config) { c.Security.Token = "sesame" }))
	job := c.Job()
	job.Group(script, integration.Bundles(resources.Pack, amounts{"CPU": 1})).AwaitRunning()
	job.Actor(image, integration.Needs(amounts{"CPU": 1}))
	b := open(t, strings.Replace(addressOf(c.Replicas()[0]), "//", "//anyone:sesame@", 1))
	b.await("#groups", script)
	b.await("#usage", image)
	b.await("#queue", script, image)
	b.await("#history", script, image)
	b.click("#groups h3 a")
	b.await("#queue", "Nothing matches")
	b.await("#nodes", script)
	if made := evaluate[int](b, `document.querySelectorAll("main script, main img").length`); made > 0 {
		t.Errorf("names became %d elements", made)
	}
}

func TestTheMapOfTenThousandNodesLeadsToEach(t *testing.T) {
	url, _ := largeCluster(t, 10_000)
	b := open(t, url+"/")
	b.await("#nodes", "7,000 nodes", "3,000 nodes")
	b.await("#queue", "too-wide", "infeasible")
	if elements := evaluate[int](b, `document.querySelectorAll("*").length`); elements > 3000 {
		t.Errorf("the page has %d elements", elements)
	}
	b.photograph("ten-thousand")
	b.click("canvas:last-child")
	b.await("#nodes .node", "gpu-0")
	if devices := evaluate[int](b, `document.querySelectorAll(".devices")[1].children.length`); devices != 8 {
		t.Errorf("the node shows %d devices", devices)
	}
}
