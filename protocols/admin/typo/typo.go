// Package typo finds the name that was meant, for the errors of the API and of the configuration file.
package typo

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that is most like typed, and whether it is near enough for a slip. There must be some names.
func Nearest(typed string, names []string) (name string, near bool) {
	// No name is this long, and the distance takes time in proportion to the length.
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	distance := func(name string) int { return levenshtein.ComputeDistance(typed, strings.ToLower(name)) }
	name = slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return name, distance(name) <= len(name)/2
}
