package launch

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// send runs an http job against handler. In yaml, HOST stands for its address.
func send(t *testing.T, yaml string, handler http.HandlerFunc) (string, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	c := build(t, New(Options{Self: "/usr/bin/ejd"}), attempt(t, strings.ReplaceAll(yaml, "HOST", server.Listener.Addr().String())))
	if !slices.Equal(c.Argv, []string{"/usr/bin/ejd", "request"}) {
		t.Errorf("got %q", c.Argv)
	}
	var out strings.Builder
	err := Send(t.Context(), strings.NewReader(c.Stdin), &out)
	return out.String(), err
}

func TestRequestCarriesTheContext(t *testing.T) {
	out, err := send(t, `
shards: [北😀]
parameter: "a\r\nX-Other: b"
http: {url: "http://ann:pw@HOST/run?x=1", method: PUT, headers: {X-Key: k, Host: app.test}, body: a=1}`,
		func(w http.ResponseWriter, r *http.Request) {
			for name, want := range map[string]string{
				"shardingContext": `{"jobName":"reindex","taskId":"reindex@-@0@-@READY@-@r1@-@2","shardingTotalCount":1,` +
					`"jobParameter":"a\r\nX-Other: b","shardingItem":0,"shardingParameter":"\u5317\ud83d\ude00"}`,
				"X-Ejd-Shard-Index":   "0",
				"X-Ejd-Shard-Param":   "%E5%8C%97%F0%9F%98%80",
				"X-Ejd-Job-Param":     "a%0D%0AX-Other:%20b",
				"X-Ejd-Scheduled-At":  "2027-01-02T07:05:00Z",
				"X-Ejd-Fencing-Token": "77",
				"X-Other":             "",
				"X-Key":               "k",
				"Authorization":       "Basic YW5uOnB3",
				"Content-Type":        "application/x-www-form-urlencoded",
			} {
				if got := r.Header.Get(name); got != want {
					t.Errorf("%s: got %s, want %s", name, got, want)
				}
			}
			w.WriteHeader(http.StatusAccepted)
			_, _ = io.WriteString(w, r.Method+" "+r.Host+r.RequestURI+" "+r.PostFormValue("a"))
		})
	if err != nil || out != "PUT app.test/run?x=1 1" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestRequestFailsWithoutShowingACredential(t *testing.T) {
	const yaml = `http: {url: "http://hunter2:hunter2@HOST/hunter2?key=hunter2", headers: {X-Key: hunter2}}`
	raw := func(answer string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			buffered := bufio.NewWriter(conn)
			_, _ = buffered.WriteString(answer)
			_ = buffered.Flush()
			_ = conn.Close()
		}
	}
	for _, tc := range []struct{ answer, output, err string }{
		{"HTTP/1.1 500 hunter2\r\n\r\nit broke", "it broke", "answered 500 Internal Server Error"},
		{"HTTP/1.1 302 Found\r\nLocation: /login?hunter2\r\n\r\n", "", "redirects are not followed"},
		{"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", "half", "broke off"},
		{"POST /hunter2 HTTP/1.1\r\n\r\n", "", "malformed"},
		{"", "", "no answer from 127.0.0.1:"},
	} {
		out, err := send(t, yaml, raw(tc.answer))
		wantError(t, err, tc.err)
		if out != tc.output {
			t.Errorf("%q: got output %q", tc.answer, out)
		}
	}
	wantError(t, Send(t.Context(), strings.NewReader(`{"http": {"url": "http://a:hunter2%zz@127.0.0.1/"}}`), io.Discard), "not valid")
	wantError(t, Send(t.Context(), strings.NewReader("hunter2"), io.Discard), "holds no request")
}
