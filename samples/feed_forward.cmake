# It reads safetensors with the tool's reader.
target_link_libraries(sample_feed_forward PRIVATE vkmat_tool)
