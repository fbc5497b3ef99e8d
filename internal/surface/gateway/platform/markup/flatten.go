package markup

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"hermes/internal/text/markdown"
)

type style uint8

// Styles nest in this order, inside links.
const (
	bold style = 1 << iota
	italic
	strike
	code
)

// look is how some text is shown.
type look struct {
	style style
	url   string
}

// span is the text from the end of the span before.
type span struct {
	look
	end int
}

// block is a text with its styles beside it, so that it can be cut anywhere.
type block struct {
	text  []byte
	spans []span
	gap   string // what parts it from the block before

	quoted   bool
	heading  int
	verbatim bool
	language string
	rows     [][]*block
	right    []bool // the columns that are aligned right
}

func (b *block) write(text string, l look) {
	if text == "" {
		return
	}
	b.text = append(b.text, text...)
	if n := len(b.spans); n > 0 && b.spans[n-1].look == l {
		b.spans = b.spans[:n-1]
	}
	b.spans = append(b.spans, span{l, len(b.text)})
}

func (b *block) isProse() bool { return b.heading == 0 && !b.verbatim && b.rows == nil }

// flattener turns the tree into blocks that do not nest.
type flattener struct {
	source  []byte
	maxURL  int
	blocks  []*block
	gap     string
	markers string // of the list items that have begun and shown nothing yet
}

func flatten(text string, maxURL int) []*block {
	f := flattener{source: []byte(strings.ToValidUTF8(text, "\uFFFD")), maxURL: maxURL}
	f.children(markdown.Parse(f.source), false, "")
	return f.blocks
}

func (f *flattener) children(parent ast.Node, quoted bool, indent string) {
	for node := range parent.Children() {
		if node.PreviousSibling() != nil {
			f.gap = "\n\n"
			if indent != "" && !node.(ast.BlockNode).HasBlankPreviousLines() {
				f.gap = "\n"
			}
		}
		f.block(node, quoted, indent)
	}
}

func (f *flattener) block(node ast.Node, quoted bool, indent string) {
	switch node := node.(type) {
	case *ast.Blockquote:
		f.children(node, true, indent)
	case *ast.List:
		f.list(node, quoted, indent)
	case *ast.ThematicBreak:
		f.prose(quoted, indent).write("———", look{})
	case *ast.CodeBlock:
		language, _ := node.Language(f.source)
		if len(language) > 20 || strings.Trim(strings.ToLower(language), "abcdefghijklmnopqrstuvwxyz0123456789+-_") != "" {
			language = ""
		}
		text := strings.TrimSuffix(node.Value.Str(f.source), "\n")
		f.start(&block{verbatim: true, language: language, text: []byte(text)})
	case *gfm.Table:
		f.table(f.start(&block{}), node)
	case *ast.Heading:
		if f.markers != "" {
			f.inlines(f.prose(quoted, indent), node, look{style: bold})
		} else {
			f.inlines(f.start(&block{heading: node.Level, quoted: quoted}), node, look{})
		}
	default:
		f.inlines(f.prose(quoted, indent), node, look{})
	}
}

func (f *flattener) list(list *ast.List, quoted bool, indent string) {
	number := list.Start
	for item := range list.Children() {
		if item.PreviousSibling() != nil {
			if f.gap = "\n"; !list.IsTight {
				f.gap = "\n\n"
			}
		}
		if f.markers == "" {
			f.markers = indent
		}
		if list.IsOrdered() {
			f.markers += strconv.Itoa(number) + ". "
		} else {
			f.markers += "• "
		}
		number++
		f.children(item, quoted, indent+"  ")
		if f.markers != "" {
			f.prose(quoted, indent)
		}
	}
}

// prose returns the block to write a paragraph to. The lines of a list or a quote share one.
func (f *flattener) prose(quoted bool, indent string) *block {
	if f.markers != "" {
		indent, f.markers = f.markers, ""
	}
	if n := len(f.blocks); n > 0 && f.blocks[n-1].isProse() && f.blocks[n-1].quoted == quoted && (quoted || f.gap == "\n") {
		f.blocks[n-1].write(f.gap+indent, look{})
		return f.blocks[n-1]
	}
	b := f.start(&block{quoted: quoted})
	b.write(indent, look{})
	return b
}

func (f *flattener) start(b *block) *block {
	if f.markers != "" {
		f.prose(b.quoted, "")
		f.gap = "\n"
	}
	b.gap = f.gap
	f.blocks = append(f.blocks, b)
	return b
}

func (f *flattener) table(b *block, node ast.Node) {
	var row []*block
	for child := range node.Children() {
		cell, isCell := child.(*gfm.TableCell)
		if !isCell {
			f.table(b, child)
			continue
		}
		row = append(row, &block{})
		f.inlines(row[len(row)-1], cell, look{})
		if b.rows == nil {
			b.right = append(b.right, cell.Alignment == gfm.AlignRight)
		}
	}
	if row != nil {
		b.rows = append(b.rows, row)
	}
}

func (f *flattener) inlines(b *block, parent ast.Node, l look) {
	for node := range parent.Children() {
		switch node := node.(type) {
		case *ast.Text:
			text := node.Value.Value(f.source)
			if node.SoftLineBreak() || node.HardLineBreak() {
				text += "\n"
			}
			if l.url != "" || !b.isProse() {
				text = strings.ReplaceAll(text, "\n", " ")
			}
			b.write(text, l)
		case *ast.CodeSpan:
			b.write(strings.ReplaceAll(node.Value.Value(f.source), "\n", " "), look{l.style | code, l.url})
		case *ast.AutoLink:
			b.write(node.Label.Str(f.source), l)
		case *ast.Link:
			f.link(b, node, node.Destination.Value(f.source), l)
		case *ast.Image:
			f.link(b, node, node.Destination.Value(f.source), l)
		case *ast.Strong:
			f.inlines(b, node, look{l.style | bold, l.url})
		case *ast.Emphasis:
			f.inlines(b, node, look{l.style | italic, l.url})
		case *gfm.Strikethrough:
			f.inlines(b, node, look{l.style | strike, l.url})
		}
	}
}

// link spells out an address that a chat could not open.
func (f *flattener) link(b *block, node ast.Node, destination string, l look) {
	url, start := safeURL(destination), len(b.text)
	opens := l.url == "" && len(url) <= f.maxURL && (webAddress(url) || strings.HasPrefix(url, "mailto:"))
	if opens {
		f.inlines(b, node, look{l.style, url})
	} else {
		f.inlines(b, node, l)
	}
	switch label := b.text[start:]; {
	case len(bytes.TrimSpace(label)) == 0:
		b.write(destination, l)
	case !opens && destination != "" && string(label) != destination:
		b.write(" ("+destination+")", l)
	}
}

func webAddress(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

func safeURL(url string) string {
	var out strings.Builder
	for _, r := range url {
		if !unicode.IsSpace(r) && !unicode.IsControl(r) && !strings.ContainsRune("\"'()<>|`\\", r) {
			out.WriteRune(r)
			continue
		}
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
