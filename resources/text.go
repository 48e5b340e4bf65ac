package resources

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable returns a user's name as it may be shown in a terminal or a log:
// unchanged if it is plain, and otherwise quoted with escapes.
func Printable(name string) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return name
	}
	return strconv.Quote(name)
}
