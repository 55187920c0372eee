//! Sorting short lists with little code. Each use of the standard library's sorts, and each `collect` into a
//! B-tree, adds about a kilobyte to what a browser downloads.

/// A stable insertion sort, for lists of a few hundred at most.
pub fn sort_short_by_key<T, K: Ord>(list: &mut [T], key: impl Fn(&T) -> K) {
    for mut index in 1..list.len() {
        while index > 0 && key(&list[index]) < key(&list[index - 1]) {
            list.swap(index, index - 1);
            index -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_orders_as_the_standard_stable_sort_does() {
        for len in 0..40 {
            let mut list = Vec::from_iter((0..len).map(|index| (index * 7 % 5, index)));
            let mut expected = list.clone();
            expected.sort_by_key(|&(key, _)| key);
            sort_short_by_key(&mut list, |&(key, _)| key);
            assert_eq!(list, expected);
        }
    }
}
