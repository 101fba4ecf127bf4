package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf16"

	"ejd/pkg/job"
)

// contextHeader is ElasticJob's, in its spelling.
const contextHeader = "shardingContext"

// request travels on the standard input of `ejd request`, where, unlike
// arguments, other users cannot read its credentials.
type request struct {
	HTTP    job.HTTP          `json:"http"`
	Context map[string]string `json:"context"` // headers
}

func encodeRequest(a Attempt, variables []variable) (string, error) {
	elastic, err := shardingContext(a)
	if err != nil {
		return "", err
	}
	r := request{HTTP: *a.Job.HTTP, Context: map[string]string{contextHeader: asciiJSON(elastic)}}
	for _, v := range variables {
		name := http.CanonicalHeaderKey("X-" + strings.ReplaceAll(v.name, "_", "-"))
		r.Context[name] = url.PathEscape(v.value)
	}
	data, err := json.Marshal(r)
	return string(data), err
}

// asciiJSON escapes what servers would read as Latin-1, or refuse in a header.
func asciiJSON(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x7f {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Send makes the request of an http job, which it reads from stdin, and copies
// the response's body to stdout. Any status but 2xx is an error. An error names
// at most the URL's host, since the rest may be a credential.
func Send(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	var r request
	if err := json.NewDecoder(stdin).Decode(&r); err != nil {
		return errors.New("standard input holds no request; run an http job with `ejd try JOB`")
	}
	req, err := r.build(ctx)
	if err != nil {
		return err
	}
	// A bare transport follows no redirect and, with no connection to reuse,
	// never sends a request twice. The job's timeout is the only one.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", req.URL.Host, withoutQuotes(err))
	}
	defer resp.Body.Close()
	if _, err := io.Copy(stdout, resp.Body); err != nil {
		return fmt.Errorf("the answer from %s broke off: %w", req.URL.Host, withoutQuotes(err))
	}
	status := strings.TrimSpace(fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("%s answered %s; redirects are not followed, so give http.url the final address", req.URL.Host, status)
	default:
		return fmt.Errorf("%s answered %s", req.URL.Host, status)
	}
}

// withoutQuotes drops what net/http quotes of a malformed answer: from a server
// that is not HTTP, that can be an echo of the request.
func withoutQuotes(err error) error {
	if text, _, _ := strings.Cut(err.Error(), `"`); strings.Contains(text, "malformed") {
		return errors.New(strings.TrimRight(text, ": "))
	}
	return err
}

func (r request) build(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, cmp.Or(r.HTTP.Method, http.MethodPost), r.HTTP.URL, strings.NewReader(r.HTTP.Body))
	if err != nil {
		return nil, errors.New("http.url or http.method is not valid; write a URL such as https://host/path, with special characters percent-encoded")
	}
	req.Header.Set("User-Agent", "ejd")
	if r.HTTP.Body != "" {
		// What ElasticJob and curl send when no type is named.
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	for name, value := range r.HTTP.Headers {
		req.Header.Set(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	for name, value := range r.Context {
		req.Header.Del(name)
		req.Header[name] = []string{value}
	}
	return req, nil
}
