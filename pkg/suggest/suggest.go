// Package suggest finds the known word that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Closest returns the known word most like word, if any is near enough to be
// worth offering. Case, and the choice between - and _, count for nothing.
func Closest(word string, known []string) (string, bool) {
	word = fold(word)
	length := utf8.RuneCountInString(word)
	best, bestDistance := "", 0
	for _, candidate := range known {
		distance, near := distance(word, length, fold(candidate))
		if near && (best == "" || distance < bestDistance || distance == bestDistance && candidate < best) {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// Hint returns `; did you mean "x"?` for the end of a message, or nothing.
func Hint(word string, known []string) string {
	if closest, ok := Closest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

func distance(word string, length int, candidate string) (edits int, near bool) {
	// Two letters that changed places cost two edits, so four letters allow two.
	allowed := min(length/2, max(2, length/4))
	apart := utf8.RuneCountInString(candidate) - length
	if max(apart, -apart) <= allowed {
		if edits := levenshtein.ComputeDistance(word, candidate); edits <= allowed {
			return edits, true
		}
	}
	shortened := length >= 3 && strings.HasPrefix(candidate, word)
	lengthened := len(candidate) >= 3 && strings.HasPrefix(word, candidate)
	return allowed + max(apart, -apart), shortened || lengthened
}

func fold(word string) string {
	return strings.ReplaceAll(strings.ToLower(word), "-", "_")
}
