using CUDA, KernelAbstractions
import CUDA: launch_configuration as suggest

idle(x) = nothing

function staged!(x::CuDeviceArray{T}) where {T}
    row = CuDynamicSharedArray(T, blockDim().x)
    return
end

function tiled!(x, ::Val{N}) where {N}  # expect: warning shared-memory-limit
    tile = CuStaticSharedArray(Float32, (N, N))
    return
end

function suggested(x::AbstractArray{T,3}; cap=64) where {T}
    kernel = @cuda launch=false idle(x)
    (; threads) = suggest(kernel.fun)
    kernel(x; threads=min(length(x), threads), blocks=cld(length(x), threads))
    kernel(x; threads=(1, 1, min(size(x, 3), threads, 64)))
    kernel(x; threads=(threads, 2))  # expect: warning block-thread-limit
end

function elsewhere(x)
    threads, blocks = Tuning.sizes(x)
    @cuda threads blocks idle(x)
end

wide(; edge=48) = (edge, edge)

x = CUDA.zeros(Float64, 256)
@cuda threads=256 shmem=256*sizeof(Float64) staged!(x)
@cuda threads=256 shmem=256 staged!(x)  # expect: error shared-size-too-small "`shmem`"
@cuda tiled!(x, Val(128))
CUDA.@sync @cuda threads=wide() blocks=2 idle(x)  # expect: error block-thread-limit "CUDA.jl throws"
@cuda threads=512 blocks=length(x) ÷ 512 idle(x)  # expect: error zero-launch-dim "cld"
@cuda threads=32 blocks=(1, 300, 2) .* 300 idle(x)  # expect: error grid-dim-limit
let threads = (8, 8, 2^7)
    @test_throws ErrorException @cuda threads=threads idle(x)
end

@kernel function spread!(x)
    x[@index(Global)] = 0
end
spread!(CPU(), 4096)(x, ndrange=256)
spread!(get_backend(x))(x, ndrange=256, workgroupsize=(64, 32))  # expect: error block-thread-limit

function scratch!(n)
    i = (blockIdx().x - 1) * blockDim().x + threadIdx().x
    i <= n || return
    CUDA.malloc(Csize_t(4096))
    return
end
@cuda threads=256 blocks=cld(10_000, 256) scratch!(10_000)  # expect: warning device-heap-exhausted "limit!"
@cuda threads=256 blocks=40 scratch!(100)
