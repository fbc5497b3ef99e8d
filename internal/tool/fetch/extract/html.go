package extract

import (
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// fromHTML goes by what the page says of its own parts. Scoring paragraphs, as reader modes do, would
// drop the tables, lists and code that make up most documentation.
func fromHTML(source io.Reader, address string) (text Text, _ error) {
	document, err := html.Parse(source)
	if err != nil {
		return text, err
	}
	page, err := url.Parse(address)
	if err != nil {
		return text, err
	}
	var mains, clutter []*html.Node
	for n := range document.Descendants() {
		switch {
		case n.Type != html.ElementNode:
		case n.DataAtom == atom.Title && text.Title == "":
			text.Title = strings.Join(strings.Fields(dom.CollectText(n)), " ")
		case n.DataAtom == atom.Base:
			if declared, err := page.Parse(dom.GetAttributeOr(n, "href", "")); err == nil {
				page = declared
			}
		case isClutter(n):
			clutter = append(clutter, n)
		case n.DataAtom == atom.Main || dom.GetAttributeOr(n, "role", "") == "main":
			mains = append(mains, n)
		}
	}
	for _, n := range clutter {
		dom.RemoveNode(n)
	}
	if len(mains) == 1 && strings.TrimSpace(dom.CollectText(mains[0])) != "" {
		document = mains[0]
	}
	markdown, err := converter.NewConverter(
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve))),
		converter.WithEscapeMode(converter.EscapeModeDisabled), // a model reads it, and backslashes would get into its commands
	).ConvertNode(document, converter.WithDomain(page.String()))
	text.Content = string(markdown)
	return text, err
}

// isClutter tells what a reader does not see, or looks past.
func isClutter(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Nav, atom.Svg, atom.Template, atom.Dialog, atom.Select:
		return true
	case atom.Footer, atom.Aside, atom.Header:
		return n.Parent.DataAtom == atom.Body
	case atom.Html, atom.Body: // hidden until its script has run
		return false
	}
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool {
		switch a.Key {
		case "hidden":
			return a.Val != "until-found"
		case "role":
			return a.Val == "navigation" || a.Val == "banner" || a.Val == "contentinfo"
		case "style":
			return strings.Contains(strings.ReplaceAll(a.Val, " ", ""), "display:none")
		}
		return a.Key == "src" && strings.HasPrefix(a.Val, "data:")
	})
}
