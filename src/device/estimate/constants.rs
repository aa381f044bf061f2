//! The fitted constants. `benches/fit/fit.rs` writes the block at the end; `figures.rs` gives the
//! meanings.

#![allow(clippy::approx_constant, reason = "a fit can land near any number")]

macro_rules! constants {
    ($($group:ident: $Group:ident { $($name:ident: $value:expr,)* })*) => {
        $(
            #[derive(Clone, Debug)]
            pub struct $Group { $(pub $name: f32,)* }
        )*

        #[derive(Clone, Debug)]
        pub struct Constants { $(pub $group: $Group,)* }

        pub const FITTED: Constants = Constants { $($group: $Group { $($name: $value,)* },)* };

        #[cfg(test)]
        impl Constants {
            /// Each with its group and its name.
            pub fn all(&mut self) -> Vec<(&'static str, &'static str, &mut f32)> {
                vec![$($((stringify!($group), stringify!($name), &mut self.$group.$name),)*)*]
            }
        }
    };
}

constants! {
    registers: Registers {
        needed_base: -2.702,
        needed_scale: 1.100,
        needed_per_wide_share: -0.329,
        written_share: 0.543,
        needed_per_run_doubling: 0.893,
        needed_per_constant: -1.036,
        wanted_base: 3.136,
        wanted_scale: 1.002,
        unrolled_share: 0.545,
        wanted_per_size_doubling: 0.794,
        wanted_per_constant: 0.597,
        wanted_per_loop_depth: -2.389,
        filled_share: 0.459,
        before_hopper: -1.163,
    }
    spills: Spills {
        base: 0.247,
        scale: 0.971,
        per_double_share: 0.428,
        written_share: 0.192,
        from_blackwell: 5.330,
    }
    spill_sizes: SpillSizes {
        store_bytes: 11.267,
        excess_power: 0.699,
        length_power: 0.318,
        loads_per_store: 1.192,
        stack_bytes: 7.906,
    }
    sizes: Sizes {
        integer: 0.945,
        wide: 1.201,
        native_wide: 0.981,
        narrow: 1.753,
        pack: 0.829,
        compare: 0.106,
        logic: 1.027,
        copy: 0.587,
        initial: 0.625,
        literal: 0.233,
        bank: 0.788,
        direct_bank: 0.158,
        special: 0.761,
        fused: 0.082,
        adjacent: 0.244,
        shared: 0.945,
        tensor: 0.632,
        masked_warp: 3.866,
        divergent_warp: 7.221,
        barrier: 1.937,
        asynchronous: 3.264,
        async_copy: 2.518,
        texture: 1.777,
        division: 0.923,
        branch: 2.609,
        short_branch: 1.608,
        divergent_branch: 4.433,
        jump: 0.984,
        join: 0.447,
        argument: 0.941,
        call: 6.102,
        function: 4.799,
        wide_literal: 3.038,
        double_waits: 3.806,
        routine_waits: 1.677,
        unrolled_loop: 18.550,
        per_spilled_word: 0.749,
        padding: 10.110,
    }
    debug: Debug {
        base_registers: 6.230,
        calling_registers: 13.674,
        registers_per_value: 1.005,
        access: 4.459,
        wide: 2.666,
        control: 0.366,
        other: 1.936,
        padding: 14.924,
    }
}
