package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"ejd/internal/rig"
	"ejd/internal/zktest"
	"ejd/pkg/history"
)

func oneAgent(t *testing.T) (*rig.Cluster, *rig.Agent) {
	t.Helper()
	c := rig.New(t, rig.Options{Config: withDashboard})
	return c, c.StartAgents(1)[0]
}

func TestAFailureIsFoundReadAndRetried(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{ZooKeeper: []string{zktest.Start(t).Addr}, Config: withDashboard})
	c.WriteJob("export", `{shards: 2, strategy: average, command: [$PROBE, -exit, "3", -shard, "1", -attempts, "1", -say, "I am $EJD_AGENT, try $EJD_ATTEMPT"]}`)
	c.WriteJob("report", "{needs: [export], command: [$PROBE]}")
	agents := c.StartAgents(2)
	agents[0].WaitOwners("export", 2)
	b := signIn(t, agents[0])

	b.open("/jobs/export")
	b.see("#never", "No runs yet")
	b.expect(texts("#needs .node b"), "export,report")
	b.order("#trigger", "triggered export")
	b.await(texts("#timeline h3"), "a01,a02")
	b.await(count(".grid a.cell.failed"), "1")

	b.open("/?show=failing")
	b.see(".jobs", "export")
	b.press("#failures [data-key=export] a")
	b.see("#output", "I am a02, try 1")
	b.see("#timeline", "exit 3")

	b.order("#retry", "retrying shard 1 of export")
	b.await(count(".grid [data-key^=shard] a.cell.ok"), "2")
	b.press(`#timeline [data-key="1/2"]`)
	b.see("#output", "I am a02, try 2")

	b.open("/agents")
	b.order("#agent-a02 button", "a02")
	b.see("#agent-a02", "drained")
	if !agents[0].Status().Agent("a02").Drained {
		t.Error("the page says drained, and ejd status does not")
	}
	b.press("#agent-a02 button")
	b.see("#agent-a02", "online")

	agents[1].Kill()
	b.see("#agent-a02", "offline")
	b.open("/jobs/export")
	b.see("#runs", "a02 could not be asked")
}

func TestOutputIsLiveAndAJobIsStoppedAndDisabled(t *testing.T) {
	t.Parallel()
	c, a := oneAgent(t)
	c.WriteJob("slow", `command: 'echo "first $EJD_JOB_PARAM"; $PROBE -until more; printf "\033[31msecond\033[0m\n10%%\r99%%\n"; $PROBE -until never'`)
	a.WaitOwners("slow", 1)
	b := signIn(t, a)
	b.open("/jobs/slow")
	b.eval("window.neverReloaded = true")

	b.press("#trigger")
	b.do(chromedp.KeyEvent("by hand\r"))
	b.await(element("#output")+".textContent", "first by hand\n")
	c.Write("more", "")
	b.await(element("#output")+".textContent", "first by hand\nsecond\n99%\n")

	b.press("#stop")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.await(count("dialog[open]"), "0")
	b.order("#stop", "1 attempt ended")
	a.WaitHistory("slow", "a stop", func(e []history.Entry) bool { return len(e) == 1 && e[0].Result == "stopped" })
	b.see("#attempt .ending", "stopped")
	b.see("#output", "second")
	b.press("#follow")
	b.see("#run h2", "Latest run")
	b.press("#output")
	b.see("#run", "Follow the latest")

	b.order("#switch", "disabled slow")
	a.WaitJob("slow", "to be disabled", func(j rig.JobStatus) bool { return j.Disabled })
	b.see("#switch", "Enable")
	b.press("#switch")
	a.WaitJob("slow", "to be enabled", func(j rig.JobStatus) bool { return !j.Disabled })
	b.expect("window.neverReloaded", "true")

	a.Stop()
	b.see("#stale", "The agent does not answer")
	b.order("#trigger", "No answer came")
}

func TestUpdatesKeepSearchFocusAndScroll(t *testing.T) {
	t.Parallel()
	c, a := oneAgent(t)
	b := signIn(t, a)
	b.see("#jobs", "No jobs yet")
	b.open("/jobs")
	var many strings.Builder
	for i := range 120 {
		fmt.Fprintf(&many, "---\n{name: job-%03d, description: %s, command: [$PROBE, -exit, '1']}\n", i, []string{"Even", "Odd"}[i%2])
	}
	c.WriteJob("many", many.String())
	b.see("#pager", "1–50 of 120")

	b.search("odd")
	b.see("#pager", "1–50 of 60")
	b.eval("scrollTo(0, 400)")
	c.WriteJob("zebra", "{description: odd one out, command: [$PROBE]}")
	b.see("#pager", "of 61")
	b.expect("[document.activeElement.id, document.activeElement.value, scrollY, location.search]", "search,odd,400,?q=odd")

	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown + kb.ArrowDown))
	b.expect("document.activeElement.textContent", "job-005")
	for _, name := range []string{"job-077", "job-005"} {
		a.Run("trigger", name)
		b.await(element(".jobs .name a")+".textContent", name)
		b.expect("document.activeElement.textContent", "job-005")
	}
	b.expect(texts(".jobs tr:nth-child(-n+4) .name a"), "job-005,job-077,job-001,job-003")

	b.press("#pager [rel=next]")
	b.see("#pager", "51–61 of 61")
	b.eval("history.back()")
	b.see("#pager", "1–50 of 61")
	b.search("no such thing")
	b.see("#jobs", "No job matches")
}

func TestHostileTextStaysTextOnAnyScreen(t *testing.T) {
	t.Parallel()
	const hostile = `</pre></small>"'><img src=/planted onerror=window.ran=1><script>window.ran=1</script>{{.}}`
	name := "日报." + strings.Repeat("w", 50)
	c, a := oneAgent(t)
	c.Write("hostile", hostile+"\xff\x00\u202e"+strings.Repeat("W", 500))
	c.WriteJob("one", fmt.Sprintf("{name: %s, shards: 30, description: %q, command: 'cat $DIR/hostile; exit 1'}", name, hostile))
	c.WriteJob("two", fmt.Sprintf("{needs: [%s], command: [$PROBE]}", name))
	c.WriteJob("<img src=planted>", "{nonsense: 1}")
	a.WaitOwners(name, 1)
	a.Try("trigger", name, "--wait")
	b := signIn(t, a)
	b.do(chromedp.EmulateViewport(360, 740))
	inert := func() {
		t.Helper()
		b.expect("[window.ran, "+count("main :is(img, script)")+"]", ",0")
		b.expect("document.documentElement.scrollWidth <= innerWidth", "true")
	}

	b.see("#problems", "<img src=planted>")
	b.expect(element(".jobs [data-key^=日报] .name small")+".textContent", hostile)
	inert()
	b.press(".jobs [data-key^=日报] .name a")
	b.await(element("#output")+".textContent", hostile+"\ufffd\ufffd\ufffd"+strings.Repeat("W", 500))
	b.expect(texts("h1, #description"), name+","+hostile)
	inert()

	b.press(`.grid [data-key="25–29"] .label`)
	b.await(texts("#timeline [data-key^='2'] .label"), "shard 25,shard 26,shard 27,shard 28,shard 29")
	b.press(".grid .cell[aria-current]")
	b.do(chromedp.KeyEvent(kb.ArrowDown + "\r"))
	b.see("#attempt", "Output of shard 26")
	b.do(chromedp.Click(chromedp.CSS(`.grid [data-key="shard 27"] a.cell`)))
	b.see("#attempt", "Output of shard 27")
	b.await(element("#timeline")+".getBoundingClientRect().top < innerHeight", "true")

	for _, path := range []string{"/agents", "/jobs?q=%22%3E%3Cimg+src=/planted%3E&agent=%3Cimg%3E", "/jobs/%3Cimg%20src=x%3E", "/jobs/two?run=%3Cimg%3E"} {
		b.open(path)
		inert()
	}

	const isDark = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128"
	b.expect(isDark, "false")
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	rig.Check(t, err)
	b.await(isDark, "true")
	b.press("#theme")
	b.open("/")
	b.expect(isDark, "false")
}

// An agent's name may hold anything but a space or a slash, and goes into paths, queries and a fragment.
func TestAnAwkwardNameSurvivesEveryAddress(t *testing.T) {
	t.Parallel()
	const name = `javascript:"'><img>&amp;q=%41+?#\é`
	c := rig.New(t, rig.Options{Config: withDashboard})
	c.WriteJob("each", "{shards: every_host, command: 'echo \"I am $EJD_AGENT\"; $PROBE -until more; exit 1'}")
	c.WriteJob("<img>", "{nonsense: 1}") // so that the agent has a complaint
	a := c.Add(rig.AgentOptions{Name: name})
	a.Start()
	a.WaitOwners("each", 1)
	b := signIn(t, a)
	follow := func(link, parameter, want string) {
		t.Helper()
		b.press(link)
		b.await(fmt.Sprintf("new URLSearchParams(location.search).get(%q)", parameter), want)
		b.await("document.readyState", "complete")
		b.expect(count("main img"), "0")
	}

	b.open("/jobs/each")
	b.order("#trigger", "triggered 1 host of each")
	b.see("#output", "I am "+name)
	c.Write("more", "")
	b.see("#attempt .ending", "failed")
	follow(".grid a.cell", "part", "host:"+name)
	follow("#timeline a", "attempt", "1")
	b.see("#attempt h3", "Output of "+name)
	follow("#raw", "agent", name)
	b.see("body", "I am "+name)

	b.open("/")
	follow("#failures a", "part", "host:"+name)
	b.open("/")
	b.press("#problems a[href^='/agents']")
	b.await(texts("tr:target .name a"), name)
	b.order("tr:target button", name)
	b.see("tr:target", "drained")
	b.press("tr:target button")
	a.WaitOwners("each", 1)

	follow("tr:target .name a", "agent", name)
	b.see(".jobs", "each")
	b.open("/jobs?" + url.Values{"q": {name}, "agent": {name}}.Encode())
	follow(".tabs a:nth-child(2)", "show", "failing")
	b.await("[...new FormData("+element(".search")+").values()]", name+",failing,"+name)
	follow("[data-key=agent]", "agent", "null")
	b.expect("new URLSearchParams(location.search).get('q')", name)
}

func TestPagesNeedTheTokenAndRefuseOtherSites(t *testing.T) {
	t.Parallel()
	c, a := oneAgent(t)
	c.WriteJob("each", "{shards: every_host, command: [$PROBE]}")
	a.WaitOwners("each", 1)
	a.Run("trigger", "each", "--wait")
	address := signInAddress(t, a)
	token := address.Query().Get("token")
	for _, tc := range []struct {
		method, path, token, site string
		status                    int
		says                      string
	}{
		{"GET", "/", "", "", 401, "ejd dashboard"},
		{"GET", "/jobs/each", "wrong", "", 401, "ejd dashboard"},
		{"GET", "/jobs/each", token, "", 200, "Output of a01"},
		{"GET", "/jobs/each?shards=9-x&part=zz&attempt=-1", token, "", 200, "Output of a01"},
		{"GET", "/jobs/each?run=gone", token, "", 200, "each has no run gone"},
		{"GET", "/jobs?page=99999999999999999999&show=zz", token, "", 200, "/jobs/each"},
		{"GET", "/jobs/eech", token, "", 404, "did you mean"},
		{"GET", "/nowhere", token, "", 404, "no page"},
		{"POST", "/api/v1/jobs/each/disable", token, "cross-site", 403, "cross-origin"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), tc.method, "http://"+address.Host+tc.path, nil)
		rig.Check(t, err)
		request.Header.Set("Authorization", "Bearer "+tc.token)
		request.Header.Set("Sec-Fetch-Site", tc.site)
		response, err := http.DefaultClient.Do(request)
		rig.Check(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		rig.Check(t, err)
		if response.StatusCode != tc.status || !strings.Contains(string(body), tc.says) {
			t.Errorf("%s %s gave %d, want %d and %q:\n%s", tc.method, tc.path, response.StatusCode, tc.status, tc.says, body)
		}
		policy := response.Header.Get("Content-Security-Policy")
		if strings.Contains(string(body), "<html") && (!strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe")) {
			t.Errorf("%s has the policy %q", tc.path, policy)
		}
	}
}
