package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAnAnswerThatCannotBeEncodedIsAFailure(t *testing.T) {
	got := httptest.NewRecorder()
	writeJSON(got, http.StatusOK, time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))
	if got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "year outside of range") {
		t.Errorf("got %d %s", got.Code, got.Body)
	}
}
