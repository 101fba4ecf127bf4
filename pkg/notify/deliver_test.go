package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	secretPath = "/services/T0/s3cr3tpath?key=s3cr3tkey"
	robotOK    = `{"errcode":0,"errmsg":"ok"}`
	mentions   = "<!channel> <@U123> @all @here & so on"
)

type request struct {
	query url.Values
	body  []byte
}

// endpoint is a server that always gives one answer.
func endpoint(t *testing.T, status int, reply string) (string, <-chan request) {
	requests := make(chan request, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		expect(t, "request", r.Method+" "+r.Header.Get("Content-Type"), "POST application/json; charset=utf-8")
		requests <- request{r.URL.Query(), body}
		w.Header().Set("Retry-After", "30")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(reply, "URL", r.Host+r.URL.String()))
	}))
	t.Cleanup(server.Close)
	return server.URL + secretPath, requests
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(data, &value))
	return value
}

func TestWebhookGetsTheDocumentedJSON(t *testing.T) {
	address, requests := endpoint(t, http.StatusNoContent, "")
	must(t, Deliver(t.Context(), "ops", Config{Webhook: address}, failedRun(1, "disk full\n")))
	manual, err := os.ReadFile("../../docs/notifications.md")
	must(t, err)
	_, example, _ := strings.Cut(string(manual), "```json\n")
	example, _, _ = strings.Cut(example, "```")
	expect(t, "body", decode[any](t, (<-requests).body), decode[any](t, []byte(example)))
}

func TestSlackGetsPlainTextThatMentionsNobody(t *testing.T) {
	address, requests := endpoint(t, http.StatusOK, "ok")
	must(t, Deliver(t.Context(), "ops", Config{Slack: address}, failedRun(50, strings.Repeat("<", 9000)+mentions+" "+address)))
	body := (<-requests).body
	contains(t, string(body), `"mrkdwn":false`, `"unfurl_links":false`)
	text := decode[map[string]any](t, body)["text"].(string)
	contains(t, text, "&lt;!channel&gt;", "&amp; so on ***", "ejd logs")
	lacks(t, text, "<", ">", "@", "s3cr3t")
	expect(t, "fits", len(text) <= 4000, true)
}

func TestRobotsGetTextThatFitsAndMentionsNobody(t *testing.T) {
	address, requests := endpoint(t, http.StatusOK, robotOK)
	for limit, c := range map[int]Config{2048: {WeCom: address}, 20000: {DingTalk: address}} {
		must(t, Deliver(t.Context(), "ops", c, failedRun(50, strings.Repeat("错\"", 9000)+mentions)))
		got := <-requests
		message := decode[struct {
			Msgtype string
			Text    map[string]string
		}](t, got.body)
		expect(t, "query", got.query, url.Values{"key": {"s3cr3tkey"}})
		expect(t, "type", message.Msgtype, "text")
		contains(t, message.Text["content"], "[ejd] reindex failed", "& so on", "ejd logs")
		lacks(t, string(got.body), "@")
		expect(t, "fits", len(message.Text["content"]) <= limit && len(got.body) <= 20000, true)
	}
}

func TestDingTalkSignature(t *testing.T) {
	// printf '1803862800000\nSECabc' | openssl dgst -sha256 -hmac SECabc -binary | base64
	expect(t, "signature", dingTalkSignature("1803862800000", "SECabc"), "ngIwDlm7FopPDmxjjWetLoVvfENSPA203Jck9u7z2Cg=")

	address, requests := endpoint(t, http.StatusOK, robotOK)
	before := time.Now().UnixMilli()
	must(t, Deliver(t.Context(), "ops", Config{DingTalk: address, Secret: "SECabc"}, Message{Event: Test}))
	query := (<-requests).query
	millis, err := strconv.ParseInt(query.Get("timestamp"), 10, 64)
	must(t, err)
	expect(t, "timestamp is now", before <= millis && millis <= time.Now().UnixMilli(), true)
	expect(t, "sign", query.Get("sign"), dingTalkSignature(query.Get("timestamp"), "SECabc"))
	expect(t, "the URL's own query", query.Get("key"), "s3cr3tkey")
}

func TestFailuresSayWhyAndNeverWhere(t *testing.T) {
	webhook := func(address string) Config { return Config{Webhook: address} }
	slack := func(address string) Config { return Config{Slack: address} }
	weCom := func(address string) Config { return Config{WeCom: address} }
	dingTalk := func(address string) Config { return Config{DingTalk: address, Secret: "s3cr3t"} }
	for _, c := range []struct {
		config      func(string) Config
		status      int
		reply, want string
		refused     bool
	}{
		{webhook, 404, "Cannot POST URL", "404 Not Found: Cannot POST ***", false},
		{webhook, 302, "", "the URL that it redirects to", false},
		{webhook, 413, strings.Repeat("large ", 100_000), "413", true},
		{slack, 400, "invalid_payload", "invalid_payload", true},
		{slack, 410, "channel_is_archived", "channel_is_archived", false},
		{slack, 429, "rate_limited", "429", false},
		{slack, 200, `{"ok":false,"error":"not_authed"}`, "not_authed", false},
		{dingTalk, 200, `{"errcode":310000,"errmsg":"sign not match URL"}`, "errcode 310000: sign not match", false},
		{dingTalk, 200, `{"errcode":"130101","errmsg":"send too fast"}`, "errcode 130101", false},
		{weCom, 200, `{"errcode":93000,"errmsg":"invalid webhook url s3cr3tkey"}`, "errcode 93000", false},
		{weCom, 200, `<html>Sign in to the proxy</html>`, "has no errcode", false},
		{weCom, 200, `{}`, "has no errcode", false},
	} {
		address, requests := endpoint(t, c.status, c.reply)
		f := attempt(t.Context(), c.config(address), Message{Event: Test})
		if f == nil {
			t.Fatalf("%d %s passed for a success", c.status, c.reply)
		}
		contains(t, f.reason, c.want)
		lacks(t, f.reason, "s3cr3t", "127.0.0.1", "%3D")
		expect(t, c.want+": refused", f.refused, c.refused)
		expect(t, c.want+": heeds Retry-After", f.retryAfter == 30*time.Second, c.status != 200)
		expect(t, c.want+": brief, and asked once", len(f.reason) <= maxField && len(requests) == 1, true)
	}
}

func TestServerThatIsDownOrUntrusted(t *testing.T) {
	down, untrusted := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	defer untrusted.Close()
	down.Close()
	for want, address := range map[string]string{"connection refused": down.URL, "certificate": untrusted.URL} {
		got := fmt.Sprint(Deliver(t.Context(), "ops", Config{Webhook: address + secretPath}, Message{Event: Test}))
		contains(t, got, "notifier ops", want)
		lacks(t, got, "s3cr3t", "127.0.0.1")
	}
}

func TestCommandGetsTheMessageAsData(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("EJD_HISTORY_POSTGRES", "s3cr3t")
	c := Config{Command: []string{`cat > input; printf %s "$EJD_TEXT" > text; env > env`}}
	must(t, Deliver(t.Context(), "ops", c, failedRun(1, "$(touch ran); \x00`touch ran`")))
	files, err := filepath.Glob("*")
	must(t, err)
	expect(t, "files", files, []string{"env", "input", "text"})
	read := func(name string) []byte {
		data, err := os.ReadFile(name)
		must(t, err)
		return data
	}
	expect(t, "input", decode[Message](t, read("input")).Output, "$(touch ran); `touch ran`")
	contains(t, string(read("text")), "$(touch ran)")
	contains(t, string(read("env")), "EJD_EVENT=run_failed", "EJD_JOB_NAME=reindex", "EJD_SUMMARY=[ejd] reindex failed", "PATH=")
	lacks(t, string(read("env")), "s3cr3t")
}

func TestCommandThatFailsIsNotQuoted(t *testing.T) {
	for want, argv := range map[string][]string{
		"exit status 65":            {"yes s3cr3t | head -c 1000000; exit 65"},
		"no such file":              {"/nowhere/s3cr3t", "x"},
		"executable file not found": {"s3cr3t", "x"},
	} {
		f := attempt(t.Context(), Config{Command: argv}, Message{Event: Test})
		contains(t, f.reason, want)
		lacks(t, f.reason, "s3cr3t")
		expect(t, want+": refused", f.refused, want == "exit status 65")
	}
}

func TestCommandThatHangsIsKilledWithItsChildren(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(fifo, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		ended <- Deliver(ctx, "ops", Config{Command: []string{"sleep 600 > " + fifo + " & wait"}}, Message{Event: Test})
	}()
	held, err := os.Open(fifo) // returns once the child has its end open
	must(t, err)
	defer held.Close()
	cancel()
	_, err = io.ReadAll(held) // returns once the child is dead
	must(t, err)
	contains(t, fmt.Sprint(<-ended), "killed")
}
