// Package yamlfile reads YAML, and so JSON, that people wrote, and gives each
// mistake its file, line and cause.
//
// A reader walks from a [File]'s documents down to the values it wants, then
// asks [File.Err] once. A value that is missing or wrong reads as zero, and the
// file remembers the first mistake:
//
//	item.Only("name", "count")
//	name, count := item.Need("name").Text(), item.Get("count").Int(1)
//	return name, count, file.Err()
//
// A scalar means what its reader asks for, however it was quoted: false and 90
// are good labels, and "4" is a good number. Anchors and merge keys work.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/raysched/raysched/resources"
)

// MaxSize bounds a file, in bytes.
const MaxSize = 16 << 20

// Error is a mistake in a file.
type Error struct {
	File  string
	Line  int // from 1; zero if the mistake is about the whole file
	Cause string
}

func (e *Error) Error() string {
	place := resources.Printable(e.File)
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	return place + ": " + resources.Printable(e.Cause)
}

// File is a parsed file, and the first mistake that its reader has met.
type File struct {
	// Documents are those that are not empty. There is at least one.
	Documents []Value

	name string
	err  error
}

// Err returns the first mistake, as an [*Error], or nil.
func (f *File) Err() error { return f.err }

func (f *File) failf(line int, format string, args ...any) {
	if f.err == nil {
		f.err = &Error{f.name, line, fmt.Sprintf(format, args...)}
	}
}

// Load reads and parses the file at path.
func Load(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse parses UTF-8, or UTF-16 with a byte order mark. Errors carry the name.
func Parse(name string, data []byte) (*File, error) {
	f := &File{name: name}
	for _, tokens := range splitDocuments(f.text(data)) {
		if root := f.parseDocument(tokens); root != nil {
			f.Documents = append(f.Documents, Value{file: f, node: root, line: root.line})
		}
	}
	if len(f.Documents) == 0 {
		f.failf(0, "the file is empty")
	}
	if f.err != nil {
		return nil, f.err
	}
	return f, nil
}

// The parser counts lines rightly only if they end in a line feed.
var lineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (f *File) text(data []byte) string {
	if len(data) > MaxSize {
		f.failf(0, "the file is larger than the limit of %d MiB", MaxSize>>20)
		return ""
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		f.failf(0, "the file is not UTF-8 text")
		return ""
	}
	return lineFeeds.Replace(string(text))
}

func (f *File) failSyntax(err error, tokens token.Tokens) {
	line, cause := 0, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line, cause = syntax.GetToken().Position.Line, syntax.GetMessage()
	}
	// Text copied from a web page has spaces that only look like YAML's.
	for _, t := range tokens {
		if t.Position.Line <= line && t.Type == token.StringType && strings.Contains(t.Value, "\u00a0") {
			f.failf(line, "not valid YAML: %.200s; replace the no-break space (U+00A0) in %.80q", cause, t.Value)
		}
	}
	f.failf(line, "not valid YAML: %.200s", cause)
}
