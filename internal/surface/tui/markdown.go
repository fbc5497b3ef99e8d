package tui

import (
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"hermes/internal/text/markdown"
)

// prose is a model's Markdown: a whole reply, or some blocks of one.
type prose string

func (p prose) draw(c canvas) []row {
	d := document{source: []byte(harmless(string(p))), lexicon: c.lexicon}
	return indent(d.blocks(markdown.Parse(d.source), c.width-2, false), 2)
}

// codeLine is a line of a fenced block, which is shown before the block has ended.
type codeLine row

func (l codeLine) draw(c canvas) []row { return indent(drawCode(row(l), c.width-2), 2) }

func drawCode(line row, width int) []row { return indent(chop(line, width-2), 2) }

type document struct {
	source  []byte
	lexicon *lexicon
}

func (d document) blocks(parent ast.Node, width int, tight bool) (rows []row) {
	for node := range parent.Children() {
		if rows != nil && !tight {
			rows = append(rows, nil)
		}
		rows = append(rows, d.block(node, width)...)
	}
	return rows
}

func (d document) block(node ast.Node, width int) (rows []row) {
	switch node := node.(type) {
	case *ast.Heading:
		if node.Level > 2 {
			return wrap(d.inlines(nil, node, bold), width)
		}
		return wrap(d.inlines(nil, node, bold|accent), width)
	case *ast.Blockquote:
		bar := span{muted, "▎ "}
		return hang(d.blocks(node, width-2, false), bar, bar)
	case *ast.ThematicBreak:
		return []row{{{muted, strings.Repeat("─", max(min(width, 40), 1))}}}
	case *ast.CodeBlock:
		language, _ := node.Language(d.source)
		h := d.lexicon.highlighter(language)
		for line := range strings.Lines(node.Value.Str(d.source)) {
			rows = append(rows, drawCode(h.line(strings.TrimSuffix(line, "\n")), width)...)
		}
		return rows
	case *ast.List:
		n := node.Start
		for item := range node.Children() {
			marker := "• "
			if node.IsOrdered() {
				marker, n = strconv.Itoa(n)+". ", n+1
			}
			if rows != nil && !node.IsTight {
				rows = append(rows, nil)
			}
			body := d.blocks(item, width-columns(marker), node.IsTight)
			if body == nil {
				body = []row{nil}
			}
			rows = append(rows, hang(body, span{accent, marker}, spaces(columns(marker)))...)
		}
		return rows
	case *gfm.Table:
		var t table
		d.cells(&t, node)
		return t.draw(width)
	}
	return wrap(d.inlines(nil, node, normal), width)
}

func (d document) cells(t *table, node ast.Node) {
	var cells []row
	for child := range node.Children() {
		switch cell, isCell := child.(*gfm.TableCell); {
		case !isCell:
			d.cells(t, child)
		case t.cells == nil:
			cells, t.right = append(cells, d.inlines(nil, cell, bold)), append(t.right, cell.Alignment == gfm.AlignRight)
		default:
			cells = append(cells, d.inlines(nil, cell, normal))
		}
	}
	if cells != nil {
		t.cells = append(t.cells, cells)
	}
}

func (d document) inlines(r row, parent ast.Node, s style) row {
	for node := range parent.Children() {
		switch node := node.(type) {
		case *ast.Text:
			if r = append(r, span{s, node.Value.Value(d.source)}); node.SoftLineBreak() || node.HardLineBreak() {
				r = append(r, span{s, "\n"})
			}
		case *ast.CodeSpan:
			r = append(r, span{s.in(literal), strings.ReplaceAll(node.Value.Value(d.source), "\n", " ")})
		case *ast.AutoLink:
			r = append(r, span{s | underline, node.Label.Str(d.source)})
		case *ast.Link:
			r = d.link(r, node, node.Destination.Value(d.source), s)
		case *ast.Image:
			r = d.link(r, node, node.Destination.Value(d.source), s)
		case *ast.Strong:
			r = d.inlines(r, node, s|bold)
		case *ast.Emphasis:
			r = d.inlines(r, node, s|italic)
		case *gfm.Strikethrough:
			r = d.inlines(r, node, s|struck)
		}
	}
	return r
}

// link spells the address out, so that a label cannot stand for another.
func (d document) link(r row, node ast.Node, address string, s style) row {
	label := d.inlines(nil, node, s|underline)
	if r = append(r, label...); label.plain() != address {
		r = append(r, span{muted, " (" + address + ")"})
	}
	return r
}

type table struct {
	cells [][]row // the header first
	right []bool
}

const narrowestColumn = 6

func (t table) draw(width int) (rows []row) {
	widths, room := make([]int, len(t.right)), width-3*len(t.right)-1
	for _, cells := range t.cells {
		for i, cell := range cells {
			widths[i] = max(widths[i], min(cell.width(), width), 2)
		}
	}
	for _, w := range widths {
		room -= w
	}
	for ; room < 0; room++ {
		widest := slices.Index(widths, slices.Max(widths))
		if widths[widest]--; widths[widest] < narrowestColumn {
			return t.records(width)
		}
	}
	rule := func(left, middle, right string) row {
		var parts []string
		for _, w := range widths {
			parts = append(parts, strings.Repeat("─", w+2))
		}
		return row{{muted, left + strings.Join(parts, middle) + right}}
	}
	rows = append(rows, rule("╭", "┬", "╮"))
	for n, cells := range t.cells {
		if n == 1 {
			rows = append(rows, rule("├", "┼", "┤"))
		}
		rows = append(rows, t.line(cells, widths)...)
	}
	return append(rows, rule("╰", "┴", "╯"))
}

func (t table) line(cells []row, widths []int) (rows []row) {
	wrapped, height := make([][]row, len(widths)), 1
	for i, cell := range cells {
		wrapped[i] = wrap(cell, widths[i])
		height = max(height, len(wrapped[i]))
	}
	for y := range height {
		r := row{{muted, "│"}}
		for i, w := range widths {
			var part row
			if y < len(wrapped[i]) {
				part = wrapped[i][y]
			}
			before, after := 1, 1+w-part.width()
			if t.right[i] {
				before, after = after, before
			}
			r = append(append(append(r, spaces(before)), part...), spaces(after), span{muted, "│"})
		}
		rows = append(rows, r)
	}
	return rows
}

// records shows a table with too many columns for the screen as a list for each of its rows.
func (t table) records(width int) (rows []row) {
	for n, cells := range t.cells[min(1, len(t.cells)-1):] {
		if n > 0 {
			rows = append(rows, nil)
		}
		for i, cell := range cells {
			rows = append(rows, wrap(slices.Concat(t.cells[0][i].clip(width/2), row{{muted, ": "}}, cell), width)...)
		}
	}
	return rows
}
