package web_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"ejd/internal/rig"
)

// BenchmarkPages times pages that are made afresh, and pages that share an earlier answer.
func BenchmarkPages(b *testing.B) {
	for _, size := range []int{10, 10000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := rig.New(b, rig.Options{Config: withDashboard})
			var many strings.Builder
			for i := range size {
				fmt.Fprintf(&many, "---\n{name: job-%05d, description: Job number %[1]d, schedule: '@yearly', command: [/bin/true]}\n", i)
			}
			c.WriteJob("many", many.String())
			c.WriteJob("wide", fmt.Sprintf("{shards: %d, command: [/bin/true]}", size))
			a := c.StartAgents(1)[0]
			a.WaitOwners("wide", 1)
			for range 4 {
				a.Run("trigger", "wide", "--wait")
			}
			address := signInAddress(b, a)
			for _, page := range [][2]string{{"overview", "/"}, {"search", "/jobs?q=number+7"}, {"agents", "/agents"}, {"wide", "/jobs/wide"}} {
				for _, way := range [][2]string{{"fresh", "no-cache"}, {"shared", ""}} {
					b.Run(page[0]+"/"+way[0], func(b *testing.B) {
						request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+address.Host+page[1], nil)
						rig.Check(b, err)
						request.Header = http.Header{"Authorization": {"Bearer " + address.Query().Get("token")}, "Cache-Control": {way[1]}}
						var bytes int64
						for b.Loop() {
							response, err := http.DefaultClient.Do(request)
							rig.Check(b, err)
							bytes, err = io.Copy(io.Discard, response.Body)
							if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
								b.Fatal(response.Status, err)
							}
						}
						b.ReportMetric(float64(bytes)/1024, "KiB/page")
					})
				}
			}
		})
	}
}
