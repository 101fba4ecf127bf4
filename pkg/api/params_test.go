package api

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestSignInLeadsOnlyWithinTheSite(t *testing.T) {
	for next, want := range map[string]string{
		"": "/", "/jobs/a?x=1": "/jobs/a?x=1", "https://example.org/a": "/a", "//example.org": "/", `/\example.org`: "/example.org", "%": "/",
	} {
		if got := withinSite(next); got != want {
			t.Errorf("withinSite(%q) = %q, want %q", next, got, want)
		}
	}
}

func FuzzHistoryQuery(f *testing.F) {
	f.Add("job=a&limit=3&failed=true&since=2027-01-02T15:04:05%2B08:00&shard=0")
	f.Add("limit=-1&jbo=x")
	f.Fuzz(func(t *testing.T, raw string) {
		p := paramsOf(&http.Request{URL: &url.URL{RawQuery: raw}})
		q := p.historyQuery()
		if p.done() != nil {
			return
		}
		again := &params{values: historyValues(q)}
		if sent := historyValues(again.historyQuery()).Encode(); again.done() != nil || sent != again.values.Encode() || q.Limit < 1 {
			t.Errorf("%q gave %+v, which does not survive being sent: %s, %v", raw, q, sent, again.done())
		}
	})
}

func TestAMistakeInAQueryIsNamed(t *testing.T) {
	for raw, want := range map[string]string{
		"limit=0": `limit is "0"; it must be a whole number from 1 to 100000`, "since=24h": "RFC 3339", "faild=true": `did you mean "failed"?`,
	} {
		p := paramsOf(&http.Request{URL: &url.URL{RawQuery: raw}})
		p.historyQuery()
		if err := p.done(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", raw, err, want)
		}
	}
}
