package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// show writes a value on one line. Trust hashes the result, so it leaves out
// only fields that are zero, and quotes the text inside a list or struct.
func show(value reflect.Value) string {
	k := key{typ: value.Type()}
	var parts []string
	switch k.kind() {
	case reflect.Struct:
		for _, field := range k.children() {
			if item := value.FieldByIndex(field.index); !item.IsZero() {
				parts = append(parts, field.name+": "+showNested(item))
			}
		}
	case reflect.Map:
		for name, item := range value.Seq2() {
			parts = append(parts, showNested(name)+": "+showNested(item))
		}
		slices.Sort(parts)
	case reflect.Slice:
		for _, item := range value.Seq2() {
			parts = append(parts, showNested(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return fmt.Sprint(value.Interface())
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func showNested(value reflect.Value) string {
	if (key{typ: value.Type()}).kind() == reflect.String {
		return strconv.Quote(show(value))
	}
	return show(value)
}
