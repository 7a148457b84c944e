package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 8 << 20
	// maxItems bounds the parser's tree, in which an item takes 200 bytes, however short it is.
	maxItems, maxLongItems = 250_000, 1_000_000
	// maxKeys bounds one map, since the decoder compares each of its keys with every other.
	maxKeys = 2000
)

// readUpTo reads a file of at most limit bytes. The limit also holds for a pipe or a device, which has no size to check first.
func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s is over %d MiB: check that it is the right file, or split it", path, limit>>20)
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// CheckYAML is for a text that a library will decode. It refuses one that is not YAML, or would take
// far more time or memory than its size. [DecodeYAML] makes the same checks, with the same words.
func CheckYAML(text []byte) error {
	if err := cmp.Or(CheckUTF8(text), checkItems(text, false)); err != nil {
		return err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return rewordError(err)
		}
		if err := checkKeys(&document, "", false); err != nil {
			return err
		}
	}
}

// checkItems bounds the number of items before parsing. It counts each character that can begin an item, even inside a string or a comment.
func checkItems(text []byte, long bool) error {
	items, limit := 0, maxItems
	if long {
		limit = maxLongItems
	}
	for i, c := range text {
		if c == ',' || c == '[' || c == '{' || (c == '-' || c == ':' || c == '?') && (i+1 == len(text) || text[i+1] <= ' ') {
			items++
		}
	}
	if items > limit {
		return fmt.Errorf("has over %d keys and items: check that it is the right file", limit)
	}
	return nil
}

// checkKeys refuses a map with too many keys, unless it is the value of longKey. It also stops at the first
// repeated key, where the decoder would write an error for each pair of repeats.
func checkKeys(node *yaml.Node, longKey string, long bool) error {
	if node.Kind == yaml.MappingNode {
		if len(node.Content) > 2*maxKeys && !long {
			return fmt.Errorf("line %d: a map has over %d keys: check that it is the right file", node.Line, maxKeys)
		}
		type name struct {
			kind  yaml.Kind
			value string
		}
		lines := map[name]int{}
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			if line, seen := lines[name{key.Kind, key.Value}]; seen {
				return fmt.Errorf("line %d: mapping key %.80q already defined at line %d", key.Line, key.Value, line)
			}
			lines[name{key.Kind, key.Value}] = key.Line
		}
	}
	for i, inner := range node.Content {
		if err := checkKeys(inner, longKey, longKey != "" && i%2 == 1 && node.Content[i-1].Value == longKey); err != nil {
			return err
		}
	}
	return nil
}

// LongMap is a map that may have a key for each device of a fleet. See [DecodeLongYAML].
type LongMap[V any] map[string]V

// UnmarshalYAML takes one entry at a time, so that the decoder does not compare each key with every other.
func (m *LongMap[V]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return node.Decode((*map[string]V)(m))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		entry := yaml.Node{Kind: yaml.MappingNode, Content: pair}
		if err := entry.Decode((*map[string]V)(m)); err != nil {
			return err
		}
	}
	return nil
}
