package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const maxReply = 16 << 10

// post sends body as JSON, and gives the reply if its status is 2xx.
func post[T any](ctx context.Context, address string, body T) ([]byte, *failure) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return nil, &failure{reason: err.Error(), refused: true}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, &data)
	if err != nil {
		return nil, unreachable(err)
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("User-Agent", "ejd")
	client := http.Client{
		// Messages are rare, so no connection is kept.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// Following a redirect would turn the POST into a GET, which succeeds and tells nobody.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status stands even if the body breaks off
	switch response.StatusCode / 100 {
	case 2:
		return reply, nil
	case 3:
		reply = []byte("configure the URL that it redirects to")
	}
	return nil, &failure{
		reason:     fmt.Sprintf("it answered %s%s", response.Status, quoted(string(reply))),
		refused:    slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, response.StatusCode),
		retryAfter: retryAfter(response.Header.Get("Retry-After")),
	}
}

func quoted(reply string) string {
	if reply == "" {
		return ""
	}
	return ": " + reply
}

// unreachable strips the layers of an error that name the URL or its address.
func unreachable(err error) *failure {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	if outer, ok := errors.AsType[*net.OpError](err); ok {
		err = outer.Err
	}
	return failed(fmt.Errorf("it cannot be reached: %w", err))
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}
