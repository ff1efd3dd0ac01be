//! The dot product of i8 vectors, with the widest instructions that the processor has.

/// The vectors have one length, and no element is -128.
pub fn dot(a: &[i8], b: &[i8]) -> i32 {
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx512bw") {
            // SAFETY: the processor has the feature.
            return unsafe { x86::avx512(a, b) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has the feature.
            return unsafe { x86::avx2(a, b) };
        }
    }
    portable(a, b)
}

fn portable(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

/// The multiplication takes one unsigned operand, so `a` hands its signs over to `b`.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx512bw")]
    pub fn avx512(a: &[i8], b: &[i8]) -> i32 {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<64>(), b.as_chunks::<64>());
        let mut sums = _mm512_setzero_si512();
        for (a, b) in a.iter().zip(b) {
            // SAFETY: each chunk has 64 bytes, and the load needs no alignment.
            let (a, b) = unsafe { (_mm512_loadu_si512(a.as_ptr().cast()), _mm512_loadu_si512(b.as_ptr().cast())) };
            let signed = _mm512_mask_sub_epi8(b, _mm512_movepi8_mask(a), _mm512_setzero_si512(), b);
            let pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(a), signed);
            sums = _mm512_add_epi32(sums, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
        }
        _mm512_reduce_add_epi32(sums) + super::portable(a_rest, b_rest)
    }

    #[target_feature(enable = "avx2")]
    pub fn avx2(a: &[i8], b: &[i8]) -> i32 {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
        let mut sums = _mm256_setzero_si256();
        for (a, b) in a.iter().zip(b) {
            // SAFETY: each chunk has 32 bytes, and the load needs no alignment.
            let (a, b) = unsafe { (_mm256_loadu_si256(a.as_ptr().cast()), _mm256_loadu_si256(b.as_ptr().cast())) };
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
            sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        // SAFETY: the register is eight lanes of i32.
        let lanes: [i32; 8] = unsafe { std::mem::transmute(sums) };
        lanes.iter().sum::<i32>() + super::portable(a_rest, b_rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_agrees_with_the_portable_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [0, 1, 31, 32, 33, 63, 64, 65, 384, 768, 1000] {
            let mut draw = || (0..length).map(|_| random.i8(-127..=127)).collect::<Vec<_>>();
            for (a, b) in
                [(draw(), draw()), (vec![127; length], vec![-127; length]), (vec![-127; length], vec![-127; length])]
            {
                assert_eq!(dot(&a, &b), portable(&a, &b));
                #[cfg(target_arch = "x86_64")]
                if is_x86_feature_detected!("avx2") {
                    // SAFETY: the processor has the feature.
                    assert_eq!(unsafe { x86::avx2(&a, &b) }, portable(&a, &b));
                }
            }
        }
    }
}
