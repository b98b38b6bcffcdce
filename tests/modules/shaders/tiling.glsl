#ifndef TILE
#define TILE 8
#endif

bool inside(uint row, uint column, uint rows, uint columns)
{
    return row < rows && column < columns;
}
