package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

// Text escapes the characters that a terminal would act on or hide: escape sequences, line breaks and changes of text
// direction.
func Text(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func escape(text string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(spell(r))
		}
	}
	return safe.String()
}

// Line prints one line of [Text].
func Line(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Text(fmt.Sprintf(format, args...)))
}

// lineWidth keeps prose readable in a wide terminal, and the same in a pipe.
const lineWidth = 100

// Paragraph prints [Text] in indented lines.
func Paragraph(w io.Writer, indent, text string) {
	line := ""
	for word := range strings.FieldsSeq(Text(text)) {
		if line != "" && len(indent)+len(line)+len(word) > lineWidth {
			fmt.Fprintln(w, indent+line[1:])
			line = ""
		}
		line += " " + word
	}
	if line != "" {
		fmt.Fprintln(w, indent+line[1:])
	}
}

// WriteTable prints rows of [Text] in columns. An empty cell shows as a dash.
func WriteTable(w io.Writer, rows [][]string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = Text(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // It fails only if the reader has gone.
}

// WriteJSON prints a document on one line. The encoder leaves DEL, the C1
// controls and changes of direction as they are, so those are escaped here.
func WriteJSON[T any](w io.Writer, document T) error {
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, escape(string(encoded), func(r rune) (spelled string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelled += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelled
	}))
	return err
}

// Some joins the first five names, and counts the rest.
func Some(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// YAML is yaml.Marshal for any text. That reads JSON as YAML, which refuses or changes some characters that JSON
// leaves as they are, so those are escaped first.
func YAML[T any](document T) ([]byte, error) {
	encoded, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML([]byte(escape(string(encoded), func(r rune) string { return fmt.Sprintf(`\U%08x`, r) })))
}
