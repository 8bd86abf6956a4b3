package agents

import (
	"maps"
	"reflect"
)

// Merge updates one of Home.Documents that an agent may have changed since it was given as before. A setting takes
// its value in after only if that differs from the one before, and otherwise stays as it is in current.
// Merge returns current itself if nothing changes, nil if nothing is left, and after if current can't be read.
func Merge(name string, before, after, current []byte) ([]byte, error) {
	var docs [3]document
	for i, data := range [][]byte{before, after, current} {
		var err error
		if docs[i], err = parseDocument(name, data, nil); err != nil {
			return after, nil //nolint:nilerr // The agent couldn't read it either.
		}
	}
	switch merged := merge(docs[0], docs[1], docs[2]); {
	case len(docs[2]) == 0:
		return after, nil
	case len(merged) == 0:
		return nil, nil
	case reflect.DeepEqual(merged, docs[2]):
		return current, nil
	default:
		return marshal(name, merged)
	}
}

func merge(before, after, current document) document {
	merged, keys := document{}, document{}
	maps.Copy(merged, current)
	maps.Copy(keys, before)
	maps.Copy(keys, after)
	for key := range keys {
		value, wanted := after[key]
		switch {
		case reflect.DeepEqual(before[key], value):
		case object(current[key]) != nil && (object(value) != nil || !wanted && object(before[key]) != nil):
			inner := merge(object(before[key]), object(value), object(current[key]))
			if merged[key] = inner; len(inner) == 0 && !wanted {
				delete(merged, key)
			}
		case wanted:
			merged[key] = value
		default:
			delete(merged, key)
		}
	}
	return merged
}
