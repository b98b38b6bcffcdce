#include <vkmat/glsl.h>
#include <vkmat/vkmat.h>
#include <vkmat/vulkan.h>

#include <iostream>
#include <memory>
#include <vector>

int main()
{
    std::vector<float> a{1, 2, 3, 4, 5, 6}, b{1, 0, 0, 1, 1, 1}, d(4);
    vkmat_gemm_args args{};
    args.struct_size = sizeof args;
    args.a = vkmat_host_matrix(a.data(), VKMAT_F32, 2, 3);
    args.b = vkmat_host_matrix(b.data(), VKMAT_F32, 3, 2);
    args.d = vkmat_host_matrix(d.data(), VKMAT_F32, 2, 2);

    vkmat_device *opened = nullptr;
    vkmat_status status = vkmat_device_open(nullptr, &opened);
    std::unique_ptr<vkmat_device, void (*)(vkmat_device *)> device(opened, vkmat_device_close);
    if (status || vkmat_gemm(device.get(), &args)) {
        std::cerr << vkmat_error_message() << '\n';
        return 1;
    }
    std::cout << d[0] << ' ' << d[1] << '\n' << d[2] << ' ' << d[3] << '\n';
}
