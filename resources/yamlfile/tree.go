package yamlfile

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits on one document.
const (
	maxDepth = 64
	// maxAliased bounds the values that aliases stand for, all added up.
	maxAliased = 2_000_000
	// maxFields bounds one mapping, which the parser reads in quadratic time.
	maxFields = 4096
	// maxKeyLength is YAML's own. The parser copies a key for each value under it.
	maxKeyLength = 1024
)

type kind string

const (
	scalar  kind = "a single value"
	list    kind = "a list"
	mapping kind = "a mapping"
)

// node is a value with its aliases and merge keys resolved. Nil is YAML's null.
type node struct {
	kind    kind
	line    int
	text    string
	entries []entry
	size    int // of the tree that it would be without sharing
}

// entry is a field of a mapping or, without a key, an item of a list.
type entry struct {
	key  string
	line int
	node *node
}

func (n *node) add(e entry) {
	n.entries = append(n.entries, e)
	n.size++
	if e.node != nil {
		n.size += e.node.size
	}
}

// splitDocuments lets each document be parsed alone: given several, the parser
// drops all that follow an empty one.
func splitDocuments(text string) []token.Tokens {
	documents := []token.Tokens{nil}
	for _, t := range lexer.Tokenize(text) {
		switch last := len(documents) - 1; {
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			documents = append(documents, nil)
		case t.Type != token.CommentType:
			documents[last] = append(documents[last], t)
		}
	}
	return documents
}

func (f *File) parseDocument(tokens token.Tokens) *node {
	if len(tokens) == 0 || tokens[0].Type == token.DirectiveType {
		return nil
	}
	if f.checkShape(tokens); f.err != nil {
		return nil
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		f.failSyntax(err, tokens)
		return nil
	}
	b := builder{file: f, anchors: map[string]*node{}}
	return b.build(parsed.Docs[0].Body)
}

// checkShape refuses, before the parser sees it, a document that is too deep or
// too wide.
func (f *File) checkShape(tokens token.Tokens) {
	type block struct{ column, fields int }
	var blocks []block // the open lists and mappings that indentation delimits
	brackets := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		}
		isKey := t.NextType() == token.MappingValueType
		if isKey && len(t.Value) > maxKeyLength {
			f.failf(t.Position.Line, "a field's name is longer than %d bytes", maxKeyLength)
			return
		}
		if brackets == 0 && (isKey || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType) {
			for len(blocks) > 0 && blocks[len(blocks)-1].column > t.Position.Column {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < t.Position.Column {
				blocks = append(blocks, block{column: t.Position.Column})
			}
			if isKey {
				blocks[len(blocks)-1].fields++
			}
			if blocks[len(blocks)-1].fields > maxFields {
				f.failf(t.Position.Line, "a mapping has more than %d fields", maxFields)
				return
			}
		}
		if brackets+len(blocks) > maxDepth {
			f.failf(t.Position.Line, "values are nested more than %d deep", maxDepth)
			return
		}
	}
}

// builder turns the parser's tree into nodes.
type builder struct {
	file    *File
	anchors map[string]*node
	aliased int
}

func (b *builder) build(source ast.Node) *node {
	if source == nil || b.file.err != nil {
		return nil
	}
	line := source.GetToken().Position.Line
	switch source := source.(type) {
	case *ast.NullNode:
		return nil
	case *ast.TagNode:
		// Dropping such a tag would turn the selector "!spot" into nothing.
		if tag := source.Start.Value; !strings.HasPrefix(tag, "!!") {
			b.file.failf(line, "YAML takes %.80s for a tag; put a value that starts with ! in quotes", tag)
		}
		return b.build(source.Value)
	case *ast.MappingKeyNode:
		return b.build(source.Value)
	case *ast.AnchorNode:
		n := b.build(source.Value)
		b.anchors[source.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		return b.alias(source.Value.GetToken().Value, line)
	case *ast.MappingNode:
		return b.mapping(source.Values, line)
	case *ast.MappingValueNode:
		return b.mapping([]*ast.MappingValueNode{source}, line)
	case *ast.SequenceNode:
		n := &node{kind: list, line: line}
		for _, item := range source.Values {
			n.add(entry{line: item.GetToken().Position.Line, node: b.build(item)})
		}
		return n
	case *ast.LiteralNode:
		return &node{kind: scalar, line: line, text: source.Value.Value}
	}
	return &node{kind: scalar, line: line, text: source.GetToken().Value}
}

func (b *builder) alias(name string, line int) *node {
	n, defined := b.anchors[name]
	if !defined {
		b.file.failf(line, "the alias *%.80s has no complete anchor before it", name)
	} else if n != nil {
		b.aliased += n.size
	}
	if b.aliased > maxAliased {
		b.file.failf(line, "aliases expand to more than %d values", maxAliased)
	}
	return n
}

func (b *builder) mapping(fields []*ast.MappingValueNode, line int) *node {
	n := &node{kind: mapping, line: line}
	lines := make(map[string]int, len(fields))
	var merged []entry
	for _, field := range fields {
		line := field.Key.GetToken().Position.Line
		key, value := b.build(field.Key), b.build(field.Value)
		switch {
		case field.Key.IsMergeKey():
			merged = append(merged, b.merged(value, line)...)
		case key == nil || key.kind != scalar:
			b.file.failf(line, "a field's name must be plain text")
		case lines[key.text] != 0:
			b.file.failf(line, "the field %.80q is already set on line %d", key.text, lines[key.text])
		default:
			lines[key.text] = line
			n.add(entry{key.text, line, value})
		}
	}
	for _, e := range merged {
		if lines[e.key] == 0 {
			lines[e.key] = e.line
			n.add(e)
		}
	}
	return n
}

// merged returns the fields that a merge key brings in, strongest first.
func (b *builder) merged(source *node, line int) []entry {
	sources := []entry{{node: source}}
	if source != nil && source.kind == list {
		sources = source.entries
	}
	var fields []entry
	for _, s := range sources {
		if s.node == nil || s.node.kind != mapping {
			b.file.failf(line, "<< takes a mapping or a list of mappings")
			return nil
		}
		fields = append(fields, s.node.entries...)
	}
	return fields
}
