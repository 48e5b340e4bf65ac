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

// Numbered returns the name of the nth of several equal things: "trial-3".
func Numbered(stem string, n int) string { return stem + "-" + strconv.Itoa(n) }

// CutNumber undoes [Numbered], and reports false for any other name.
func CutNumber(name string) (stem string, number int, found bool) {
	at := strings.LastIndexByte(name, '-')
	number, err := strconv.Atoi(name[at+1:])
	if at < 0 || err != nil || strconv.Itoa(number) != name[at+1:] {
		return "", 0, false
	}
	return name[:at], number, true
}
