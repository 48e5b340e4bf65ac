package openb

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// row is one line of a table. It keeps the first error in reading its fields.
type row struct {
	header, fields []string
	err            error
}

// readTable converts each line after the header.
func readTable[T any](path string, required []string, convert func(*row) T) ([]T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not UTF-8 text", path)
	}
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true
	var (
		r    row
		rows []T
	)
	for {
		r.fields, err = reader.Read()
		switch {
		case errors.Is(err, io.EOF) && r.header == nil:
			return nil, fmt.Errorf("%s is empty; it needs the columns %s", path, strings.Join(required, ", "))
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case strings.TrimSpace(strings.Join(r.fields, "")) == "":
			continue
		case r.header == nil:
			r.readHeader(required)
		case len(r.fields) != len(r.header):
			r.check(fmt.Errorf("%d fields, but the header has %d", len(r.fields), len(r.header)))
		default:
			rows = append(rows, convert(&r))
		}
		if r.err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", path, line, r.err)
		}
	}
}

func (r *row) readHeader(required []string) {
	for _, field := range r.fields {
		if strings.Contains(strings.TrimSpace(field), "\r") {
			r.check(errors.New("the lines end in CR alone; save the file with LF or CRLF"))
		}
		r.header = append(r.header, strings.ToLower(strings.TrimSpace(field)))
	}
	for _, column := range required {
		if !slices.Contains(r.header, column) {
			r.check(fmt.Errorf("the header has no column %q; it needs %s, with commas between", column, strings.Join(required, ", ")))
		}
	}
}

func (r *row) check(err error) {
	if r.err == nil {
		r.err = err
	}
}

// text returns a field, which is empty if the table lacks the column.
func (r *row) text(column string) string {
	if i := slices.Index(r.header, column); i >= 0 {
		return strings.TrimSpace(r.fields[i])
	}
	return ""
}

// number also reads 4.0 and 1.2E+04, as spreadsheets write them, but not 4.000, which
// may be four thousand.
func (r *row) number(column string, limit int64) int64 {
	n, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil || n < 0 || n > float64(limit) || n != math.Trunc(n) || strings.HasSuffix(r.text(column), ".000") {
		r.check(fmt.Errorf("%s must be a whole number from 0 to %d, not %.40q", column, limit, r.text(column)))
		return 0
	}
	return int64(n)
}
