//go:build !manual

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnHTTPJobIsAnOrdinaryCommand(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Ejd-Shard-Param") {
		case "hangs":
			<-r.Context().Done()
		case "fails":
			http.Error(w, "not today", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "all done")
		}
	}))
	defer server.Close()

	for _, tc := range []struct{ shard, timeout, body, result string }{
		{"works", "1m", "all done", "ok"},
		{"fails", "1m", "not today", "failed"},
		{"hangs", "1s", "", "timeout"},
	} {
		file := filepath.Join(t.TempDir(), "hook.yaml")
		yaml := fmt.Sprintf("http: {url: %q}\nshards: [%s]\ntimeout: %s", server.URL+"/?key=hunter2", tc.shard, tc.timeout)
		if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		data, err := exec.CommandContext(t.Context(), "ejd", "try", "--config", os.DevNull, "--jobs-dir", filepath.Dir(file), "hook").CombinedOutput()
		out := string(data)
		if (err == nil) != (tc.result == "ok") || !strings.HasPrefix(out, tc.body) || !strings.Contains(out, "shard 0: "+tc.result) || strings.Contains(out, "hunter2") {
			t.Errorf("%s: got %v and %s", tc.shard, err, out)
		}
	}
}
